FROM python:3.13-slim

RUN --mount=target=/source pip install --no-cache-dir "/source[all]"

# A new volume takes its owner from this folder.
RUN useradd --create-home --uid 10001 harness && install -d -o harness -m 700 /journal
USER harness
ENV HARNESS_HOME=/journal PYTHONUNBUFFERED=1

WORKDIR /app
COPY --chown=harness examples examples
ENTRYPOINT ["harness"]
CMD ["--help"]
