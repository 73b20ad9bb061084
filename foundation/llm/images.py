"""Images in a request's body. Their base64 says nothing of their tokens, and belongs in no record."""

import base64

from foundation.llm.types import Image, Json

# For a server that reports no usage.
USUAL_TOKENS = 1_000
# What a budget reserves. Providers scale a large image down, most of them to fewer tokens than this.
MOST_TOKENS = 5_000


def content_with(text: str, images: tuple[Image, ...]) -> list[Json]:
    urls = (f"data:{image.mime_type};base64,{base64.b64encode(image.data).decode()}" for image in images)
    return [
        {"type": "text", "text": text},
        *({"type": "image_url", "image_url": {"url": url}} for url in urls),
    ]


def count_images(body: Json) -> int:
    return sum(len(m["content"]) - 1 for m in body["messages"] if isinstance(m.get("content"), list))


def without_image_data(body: Json) -> Json:
    """Each message's content is plain text again, and its "images" say what went with it."""
    return body | {"messages": [_without_data(message) for message in body["messages"]]}


def _without_data(message: Json) -> Json:
    if not isinstance(message.get("content"), list):
        return message
    text, *images = message["content"]
    return message | {
        "content": text["text"],
        "images": [_described(each["image_url"]["url"]) for each in images],
    }


def _described(url: str) -> str:
    mime_type, _, data = url.removeprefix("data:").partition(";base64,")
    return f"{mime_type}, {len(data.rstrip('=')) * 3 // 4:,} bytes"
