"""Hiding the secrets that URLs may hold."""

from __future__ import annotations

import re

HIDDEN = "<hidden>"

_SLASHES = r"\\*/\\*/"
# Go's errors quote a URL as it was given, with spaces or with no scheme. Each log around them escapes the quotes again.
_GO_URL = (
    r'(?P<lead>\b(?:Get|Head|Post|Put|Patch|Delete|parse) (?P<escape>\\{0,7})")'
    r'(?P<url>(?:[^\s"\\]|[ \t]|(?P=escape)\\(?P=escape)"|(?!(?P=escape)")\\\\?)*)'
)
# A quote ends a URL, unless it seems to stand inside a password or a query.
_IN_URL = r"""(?:[^\s"']|"(?=\w)|'(?!,\w+:\s))"""
# Before the query, another :// starts another URL, as in a list with commas.
_BARE_URL = rf":{_SLASHES}(?:(?![?#]|:{_SLASHES}){_IN_URL})*(?:[?#]{_IN_URL}*)?"
_URL = re.compile(f"{_GO_URL}|{_BARE_URL}")
_PUNCTUATION = "\\.,:;!?'`)]}"
_URL_PARTS = re.compile(
    rf"(\s*(?:https?:?(?:\\*/)+|(?:[\w+.:-]*:)?{_SLASHES})?)((?:[^/?#]*[?#][^/=]*@)?[^/?#]*)(.*)", re.S
)
_HOST = re.compile(r"(?:\[[^\]]*\]|[^:]*)(?::[0-9]+)?\\*")
_UP_TO_AT = re.compile(r".*@(?!sha256:)", re.S)
_USER_IN_PATH = re.compile(rf"(:{_SLASHES})[^/?#]*@(?!sha256:)")
_QUERY = re.compile(r"([?#]).+", re.S)


def hide_url_secrets(text: str) -> str:
    """Hide the user, password, query and fragment of every URL in a text. Lines keep their places."""

    def shown(found: re.Match[str]) -> str:
        if found["lead"]:
            return found["lead"] + shown_url(found["url"])
        url = found[0].rstrip(_PUNCTUATION)
        return shown_url(url) + found[0][len(url) :]

    return _URL.sub(shown, text)


def shown_url(url: str) -> str:
    """The same for a value that is known to be one URL, and so needs no scheme."""
    scheme, authority, rest = _URL_PARTS.findall(url)[0]
    address = authority + rest
    # What is no host and port is the start of a password with a slash in it.
    user = _UP_TO_AT.match(authority if _HOST.fullmatch(authority.rpartition("@")[2]) else address)
    if user:
        query = _QUERY.search(user[0])
        if query and "=" in query[0]:  # The @ may as well be part of the query.
            return f"{scheme}{HIDDEN}"
        address = f"{HIDDEN}@{address[user.end() :]}"
    return scheme + _QUERY.sub(rf"\1{HIDDEN}", _USER_IN_PATH.sub(rf"\1{HIDDEN}@", address))
