"""Reading how a repository's CI sets up and runs its tests. It is data: nothing runs here."""
