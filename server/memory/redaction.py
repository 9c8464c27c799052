"""Well-known secret formats, replaced before anything is stored."""

import re
from pathlib import Path

from dokoro.server.memory.settings import Setting

REDACT = Setting("redact", True, "Replace well-known secret formats with `[REDACTED:<kind>]` before storing.")

# Each needs a distinctive prefix, so that hashes and ids are left alone, and scans in linear time.
_FORMATS = {
    "private-key": r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:[^-]|-(?!----))*+-----END [A-Z ]{0,40}-----|(?:\s+[A-Za-z0-9+/=]{20,})+)",
    "aws-key": r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b",
    "github-token": r"\b(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,})",
    "gitlab-token": r"\bglpat-[\w-]{20,}",
    "anthropic-key": r"\bsk-ant-[\w-]{20,}",
    "openai-key": r"(?<![\w-])sk-(?:(?:proj|svcacct|admin)-[\w-]{20,}|[A-Za-z0-9]{32,})",
    "stripe-key": r"\b[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
    "slack-token": r"\bxox[abeprs]-[A-Za-z0-9-]{10,}",
    "google-key": r"\bAIza[\w-]{35}",
    "npm-token": r"\bnpm_[A-Za-z0-9]{36}\b",
    "huggingface-token": r"\bhf_[A-Za-z0-9]{34,}\b",
    "pypi-token": r"\bpypi-AgE[\w-]{50,}",
    "jwt": r"(?<![\w-])eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,}",
    # These two keep what leads up to the secret.
    "aws-secret": r"(?P<name>(?i:aws_secret_access_key)[\"']?\s{0,3}[=:]\s{0,3}[\"']?)[A-Za-z0-9/+]{40}",
    "url-password": r"(?P<user>://[^\s:/@]{0,100}:)(?![$<{\[])[^\s/@]{3,200}(?=@)",
}
_KINDS = {f"k{number}": kind for number, kind in enumerate(_FORMATS)}
_SECRET = "|".join(f"(?P<{group}>{_FORMATS[kind]})" for group, kind in _KINDS.items())


def redact(text: str) -> tuple[str, set[str]]:
    """The text without its secrets, and the kinds that were found."""
    found: set[str] = set()

    def replace(match: re.Match[str]) -> str:
        kind = _KINDS[str(match.lastgroup)]
        found.add(kind)
        return f"{match['name'] or match['user'] or ''}[REDACTED:{kind}]"

    return re.sub(_SECRET, replace, text), found


def redact_for(store: Path, text: str) -> tuple[str, set[str]]:
    """`redact`, unless this store's settings turn it off."""
    redacted, kinds = redact(text)
    return (redacted, kinds) if kinds and REDACT.get(store) else (text, set())
