"""Apart from the codecs, so that a command can know it without loading pydantic."""


class Refusal(Exception):
    """Why a value cannot be stored; the message continues a sentence about it."""
