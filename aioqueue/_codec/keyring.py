"""Encrypts and decrypts with an app's `secret_keys`."""

import base64
import hmac
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING

from aioqueue._codec.refusal import Refusal

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet


class MissingKeyError(Refusal):
    """None of the keys decrypts a stored secret."""


class Keyring:
    """Asks for the keys each time, since they may be configured after a task is declared."""

    def __init__(self, keys: Callable[[], tuple[bytes, ...]] = tuple) -> None:
        self.keys = keys

    def encrypt(self, plain: bytes) -> str:
        return _cipher(self.keys()).encrypt(plain).decode()

    def sign(self, text: str) -> str:
        """With the first key. Without one no secret is stored, so there is nothing to protect."""
        first = next(iter(self.keys()), b"")
        return hmac.digest(first, b"aioqueue keys " + text.encode(), "sha256").hex()

    def decrypt(self, token: str) -> bytes:
        if not self.keys():
            raise MissingKeyError("holds an encrypted secret, but secret_keys is not set")
        from cryptography.fernet import InvalidToken

        try:
            return _cipher(self.keys()).decrypt(token)
        except InvalidToken, ValueError:
            raise MissingKeyError("holds a secret that none of the secret_keys decrypts") from None


NO_KEYS = Keyring()


@lru_cache(maxsize=16)
def _cipher(keys: tuple[bytes, ...]) -> MultiFernet:
    """The derivation lets a key be any random text. Stored jobs depend on its terms."""
    from cryptography.fernet import Fernet, MultiFernet
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.kdf.hkdf import HKDF

    derived = [HKDF(SHA256(), 32, None, b"aioqueue secrets").derive(key) for key in keys]
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in derived])
