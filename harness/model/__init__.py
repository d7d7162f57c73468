"""One call to a model, with its retries, errors, token counts and price."""
