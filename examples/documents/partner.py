"""A mock of another company's API, which embeds texts and takes notifications.

Run it with: uvicorn --factory examples.documents.partner:create_partner --port 8001
"""

import hashlib
from typing import Annotated

from fastapi import FastAPI, Header, HTTPException
from pydantic import BaseModel, Field


class Texts(BaseModel):
    tenant: str
    texts: list[str] = Field(max_length=100)


class Usage(BaseModel):
    refusals: int = 0
    requests: list[Texts] = []
    notifications: dict[str, dict[str, str]] = {}


def create_partner() -> FastAPI:
    app, usage = FastAPI(), Usage()

    @app.post("/embeddings")
    async def embed(request: Texts) -> list[list[float]]:
        """Refuses the first request, and every tenth after it."""
        if (usage.refusals + len(usage.requests)) % 10 == 0:
            usage.refusals += 1
            raise HTTPException(429, headers={"Retry-After": "1"})
        usage.requests.append(request)
        return [vector_of(text) for text in request.texts]

    @app.post("/notifications", status_code=204)
    async def take(notification: dict[str, str], idempotency_key: Annotated[str, Header()]) -> None:
        usage.notifications.setdefault(idempotency_key, notification)

    @app.get("/usage")
    async def report() -> Usage:
        return usage

    return app


def vector_of(text: str) -> list[float]:
    return [byte / 255 for byte in hashlib.sha256(text.encode()).digest()[:8]]
