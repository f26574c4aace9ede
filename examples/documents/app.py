"""Run it with: uvicorn --factory examples.documents.app:create_app"""

from fastapi import FastAPI

from examples.documents.queue import configure_queue, jobs
from examples.documents.routes import router
from examples.documents.settings import get_settings


def create_app() -> FastAPI:
    configure_queue(get_settings())
    app = FastAPI(lifespan=jobs.lifespan)  # which runs the workers beside the routes
    app.include_router(router)
    return app
