from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DOCUMENTS_")

    database_url: str = "postgresql:///documents"
    partner_url: str = "http://127.0.0.1:8001"
    parsers: int = 2


def get_settings() -> Settings:
    return Settings()
