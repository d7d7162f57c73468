"""A server's result as the text and the files that a model reads."""

import base64
import json

from mcp import types

from harness.attachments import File
from harness.errors import UsageError
from harness.tools.values import Parts


def content_of(result: types.CallToolResult) -> str | Parts:
    parts = Parts(map(_part, result.content))
    # Servers usually repeat structured content as text, and then once is enough.
    if result.structured_content is not None and not any(each.type == "text" for each in result.content):
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    has_files = not result.is_error and any(isinstance(each, File) for each in parts)
    return parts if has_files else "\n".join(map(str, parts))


def _part(block: types.ContentBlock) -> str | File:
    match block:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return f"[link to {block.name}: {block.uri}]"
        case types.EmbeddedResource(resource=types.BlobResourceContents(blob=data, uri=uri)):
            return _file(data, str(uri).rpartition("/")[2]) or f"[binary resource {uri}, not shown]"
        case types.ImageContent() if file := _file(block.data, None):
            return file
    return f"[{block.type} of type {getattr(block, 'mime_type', 'unknown')}, not shown]"


def _file(data: str, name: str | None) -> File | None:
    try:
        return File(base64.b64decode(data), name)
    except (UsageError, ValueError):
        return None
