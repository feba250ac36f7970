"""When each of an installation's repositories last had an open pull request updated.

A search would take one request, but it covers only 4,000 repositories and its index can lag.
"""

from collections.abc import Callable
from datetime import datetime

from bot.forges.github.api import GitHubApi
from bot.forges.github.shapes import to_repository
from bot.forges.values import Activity, Repository

# This many cost one point of the GraphQL limit, and no more may be asked for at once.
_AT_ONCE = 100
_QUERY = """
query($ids: [ID!]!) {
  nodes(ids: $ids) {
    ... on Repository {
      pullRequests(states: OPEN, first: 1, orderBy: {field: UPDATED_AT, direction: DESC}) {
        nodes { updatedAt }
      }
    }
  }
}
"""


def installation_activity(
    api: GitHubApi, installation: int, serves: Callable[[Repository], bool]
) -> Activity:
    candidates = {
        one["node_id"]: to_repository(one, installation)
        for one in api.each("/installation/repositories", "repositories")
        # GitHub counts an open pull request as an open issue.
        if not one["archived"] and one["open_issues_count"]
    }
    found: Activity = {}
    served = [key for key, repository in candidates.items() if serves(repository)]
    for start in range(0, len(served), _AT_ONCE):
        ids = served[start : start + _AT_ONCE]
        for key, node in zip(ids, api.query(_QUERY, ids=ids)["nodes"], strict=True):
            for pull in node["pullRequests"]["nodes"] if node else ():
                found[candidates[key]] = datetime.fromisoformat(pull["updatedAt"])
    return found
