"""A web app that hosts the queue."""

from fastapi import FastAPI, HTTPException

from aioqueue import EnqueueError, enqueue
from tests.faults.app import echo, jobs

app = FastAPI(lifespan=jobs.lifespan)


@app.get("/health")
async def health():
    return jobs.health()


@app.post("/echo")
async def enqueue_echo():
    try:
        return (await enqueue(echo)).id
    except EnqueueError as error:
        raise HTTPException(503, str(error)) from error
