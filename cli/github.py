"""The little of GitHub's REST API that keeps one comment on a pull request."""

from __future__ import annotations

import http.client
import json
import re
import urllib.error
import urllib.request
from collections.abc import Iterator
from itertools import count
from typing import Any
from urllib.parse import urlsplit

from ..plugins.module_utils._errors import InputError, ShakedownError

MOST_CHARACTERS = 65536  # of a comment
_TIMEOUT_S = 30
_MOST_PAGES = 200
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class ReadOnlyError(ShakedownError):
    """As the token of a pull request from a fork is."""


class _RefusedError(ShakedownError):
    def __init__(self, message: str, status: int, is_permission: bool) -> None:
        super().__init__(message)
        self.status, self.is_permission = status, is_permission


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would take the token to wherever a redirect points, and turn a POST into a GET that seems to succeed."""

    def redirect_request(self, *arguments: Any, **options: Any) -> None:
        return None


class PullRequest:
    def __init__(self, api_url: str, repository: str, number: int, token: str) -> None:
        address = urlsplit(api_url)
        if address.scheme != "https" and not (address.scheme == "http" and address.hostname in _LOOPBACK):
            raise InputError(f"the token is only sent over HTTPS, and the API's address is {api_url}")
        if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", repository, re.ASCII):
            raise InputError(f"a repository is written OWNER/NAME, not {repository!r}")
        if not re.fullmatch(r"[!-~]+", token):
            raise InputError("the token holds a space, or a character that no token has")
        self._api_url = api_url.rstrip("/")
        self._issues = f"/repos/{repository}/issues"
        self._number = number
        self._token = token

    def keep_comment(self, marker: str, body: str, author: str | None = None) -> str:
        """Edits the token's own comment that starts with the marker, or makes it. Returns its address."""
        author = author or self._own_login()
        marked = (each for each in self._comments() if (each.get("body") or "").startswith(marker))
        own = next((each for each in marked if _is_by(each.get("user") or {}, author)), None)
        try:
            if own:
                try:
                    return self._write("PATCH", f"{self._issues}/comments/{own['id']}", body)
                except _RefusedError as refusal:
                    if refusal.status != http.HTTPStatus.NOT_FOUND:  # else it was deleted a moment ago
                        raise
            return self._write("POST", f"{self._issues}/{self._number}/comments", body)
        except _RefusedError as refusal:
            raise (ReadOnlyError(str(refusal)) if refusal.is_permission else refusal) from None

    def _write(self, method: str, path: str, body: str) -> str:
        comment, _ = self._request(method, path, {"body": body})
        if not isinstance(comment, dict) or "id" not in comment:
            raise ShakedownError(f"{self._api_url} did not answer with a comment; is it GitHub's API?")
        return str(comment.get("html_url", comment["id"]))

    def _own_login(self) -> str:
        try:
            user, _ = self._request("GET", "/user")
        except _RefusedError as refusal:
            if refusal.status not in (http.HTTPStatus.FORBIDDEN, http.HTTPStatus.NOT_FOUND):
                raise
            return "github-actions[bot]"  # a workflow's token is nobody's, so it may not ask
        return str(user.get("login")) if isinstance(user, dict) else ""

    def _comments(self) -> Iterator[dict[str, Any]]:
        for page in count(1):
            comments, links = self._request("GET", f"{self._issues}/{self._number}/comments?per_page=100&page={page}")
            if not isinstance(comments, list) or page > _MOST_PAGES:
                raise ShakedownError(f"{self._api_url} did not answer with a list of comments that ends")
            yield from comments
            if 'rel="next"' not in links:
                return

    def _request(self, method: str, path: str, data: Any = None) -> tuple[Any, str]:
        headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/json",
            "User-Agent": "shakedown",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        body = None if data is None else json.dumps(data).encode()
        request = urllib.request.Request(self._api_url + path, body, headers, method=method)
        try:
            with urllib.request.build_opener(_NoRedirects).open(request, timeout=_TIMEOUT_S) as response:
                return json.load(response), response.headers.get("Link", "")
        except urllib.error.HTTPError as error:
            with error:
                said = self._hidden(_message(error.read()))[:300]
            is_permission = error.code == http.HTTPStatus.FORBIDDEN and "rate limit" not in said.lower()
            raise _RefusedError(
                f"GitHub answered {method} {path} with {error.code}: {said}", error.code, is_permission
            ) from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise ShakedownError(self._hidden(f"{method} {self._api_url}{path} failed: {error}")) from None

    def _hidden(self, text: str) -> str:
        return text.replace(self._token, "********")


def _is_by(user: dict[str, Any], author: str) -> bool:
    return str(user.get("login")).lower() == author.lower()


def _message(body: bytes) -> str:
    try:
        return str(json.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        return body.decode("utf-8", "replace").strip()
