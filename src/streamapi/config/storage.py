"""A dataset's paths can name a bucket, and its `storage` table says how to reach that."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from streamapi.config.base import Section, as_list, matching

BUCKET_SCHEME = "s3://"
_Word = Annotated[str, AfterValidator(str.strip), matching(r"[!-~]+", "one word of ASCII")]


def is_in_bucket(path: str) -> bool:
    return path.startswith(BUCKET_SCHEME)


def _check_path(path: str) -> str:
    if not is_in_bucket(path):
        if scheme := re.match(r"(?i)(s3[an]?|gs|az|abfss?|https?):/+", path):
            raise ValueError(f"cannot read {scheme[0]}; write a bucket as s3://BUCKET/KEY")
        return path
    bucket, *segments = path.removeprefix(BUCKET_SCHEME).split("/")
    if not re.fullmatch(r"[\w.-]+", bucket, re.ASCII):
        raise ValueError("s3:// must be followed by a bucket's name, with no keys, port or glob")
    if not segments or not segments[-1]:
        raise ValueError("for the objects in a folder, use a glob such as s3://BUCKET/FOLDER/*")
    if {"", ".", ".."} & set(segments) or not path.isprintable():
        raise ValueError("a key cannot have an empty part, a part . or .., or a control character")
    return path


Paths = Annotated[list[Annotated[str, AfterValidator(_check_path)]], BeforeValidator(as_list)]


class StorageSettings(Section):
    """What is left out comes from the usual AWS_ variables."""

    endpoint: (
        Annotated[_Word, matching(r"https?://[^@?#]+", "a URL such as https://HOST, with no keys")]
        | None
    ) = None
    region: _Word | None = None
    access_key_id: Annotated[_Word | None, Field(repr=False)] = None
    secret_access_key: Annotated[_Word | None, Field(repr=False)] = None
    allow_http: bool | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.access_key_id is None) != (self.secret_access_key is None):
            raise ValueError("access_key_id and secret_access_key go together")
        return self
