"""Which projects have open merge requests that were updated, asking whole groups at once."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import structlog

from bot.forges.api import segment, timestamp
from bot.forges.errors import CredentialError, PermanentError, RefusedError
from bot.forges.gitlab.api import GitLabApi
from bot.forges.gitlab.shapes import to_repository, to_time
from bot.forges.values import Activity

# A group may hold far more than we serve, so for a few projects their own lists are shorter.
_FEW_PROJECTS = 5

log = structlog.get_logger("forge")


def project_activity(api: GitLabApi, projects: list[Any], since: datetime) -> Activity:
    by_owner = defaultdict(list)
    for project in projects:
        by_owner[project["path_with_namespace"].partition("/")[0]].append(project)
    repositories = {project["id"]: to_repository(project) for project in projects}
    found: Activity = {}
    for owner, owned in by_owner.items():
        for request in _updated(api, owner, owned, since):
            if repository := repositories.get(request["target_project_id"]):
                updated = to_time(request["updated_at"])
                found[repository] = max(updated, found.get(repository, updated))
    return found


def _updated(api: GitLabApi, owner: str, projects: list[Any], since: datetime) -> Iterator[Any]:
    query = {"state": "opened", "updated_after": timestamp(since), "sort": "asc"}
    if len(projects) > _FEW_PROJECTS and projects[0]["namespace"]["kind"] == "group":
        # A token may reach projects and not their group.
        with suppress(PermanentError, RefusedError):
            yield from api.pages(f"/groups/{segment(owner)}/merge_requests", **query)
            return
    for project in projects:
        try:
            yield from api.pages(f"/projects/{project['id']}/merge_requests", **query)
        except CredentialError:
            raise
        except (PermanentError, RefusedError) as error:
            log.warning("left_out_of_sweep", where=project["path_with_namespace"], cause=str(error))
