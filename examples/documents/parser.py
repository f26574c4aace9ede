"""Plays a third party's parser. Like a real one, it hangs in native code on some files."""

import re

# A long tag that is never closed makes this backtrack for years, with the GIL held.
_TAG = re.compile(r"</?(?:\w+ ?)+>")


def split_into_passages(content: bytes) -> list[str]:
    text = _TAG.sub("", content.decode()).replace("\0", "")
    return [" ".join(each.split()) for each in re.split(r"\n\s*\n", text) if each.strip()]
