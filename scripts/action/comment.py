"""Keeps the report in one comment on the pull request. No verdict depends on it, so it only warns."""

import hashlib
import itertools
import json
import os
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

LONGEST_BODY = 60_000  # GitHub takes 65,536 characters
PAGE = 100


def call(method: str, path: str, body: dict[str, str] | None = None) -> Any:
    request = urllib.request.Request(
        os.environ["GITHUB_API_URL"] + path,
        data=None if body is None else json.dumps(body).encode(),
        headers={"Accept": "application/vnd.github+json", "Content-Type": "application/json"},
        method=method,
    )
    request.add_unredirected_header("Authorization", f"Bearer {os.environ['INPUT_TOKEN']}")
    with urllib.request.urlopen(request, timeout=60) as response:
        return json.load(response)


def comments(thread: str) -> Iterator[dict[str, Any]]:
    for page in itertools.count(1):
        found = call("GET", f"{thread}?per_page={PAGE}&page={page}")
        yield from found
        if len(found) < PAGE:
            return


def is_ours(comment: dict[str, Any]) -> bool:
    """Anyone may copy the marker into a comment, and that one must stay as it is."""
    author = comment.get("user") or {}
    try:
        return bool(author.get("login") == call("GET", "/user")["login"])
    except urllib.error.HTTPError:  # the token of a workflow or an app is no user's
        return author.get("type") == "Bot"


def shortened(text: str) -> str:
    if len(text) <= LONGEST_BODY:
        return text
    return text[: text.rfind("\n", 0, LONGEST_BODY) + 1] + "\nThe rest is in the job's summary.\n"


def main() -> None:
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    if "pull_request" not in event:
        return
    # One pull request may have several checks.
    key = [os.environ.get(name, "") for name in ("GITHUB_WORKFLOW", "GITHUB_JOB", "INPUT_REPORTS")]
    marker = f"<!-- whittle-size {hashlib.sha256(json.dumps(key).encode()).hexdigest()[:12]} -->\n"
    body = marker + shortened(Path(os.environ["SUMMARY_FILE"]).read_text(encoding="utf-8"))
    issues = f"/repos/{os.environ['GITHUB_REPOSITORY']}/issues"
    thread = f"{issues}/{event['pull_request']['number']}/comments"
    try:
        marked = (one for one in comments(thread) if (one.get("body") or "").startswith(marker.strip()))
        earlier = next(filter(is_ours, marked), None)
        if earlier is None:
            call("POST", thread, {"body": body})
        elif earlier["body"] != body:
            call("PATCH", f"{issues}/comments/{earlier['id']}", {"body": body})
    except (OSError, ValueError) as error:
        print(
            f"::warning::The comment was not written ({error}). "
            "It needs the permission pull-requests: write, "
            "which a pull request from a fork does not get."
        )


if __name__ == "__main__":
    main()
