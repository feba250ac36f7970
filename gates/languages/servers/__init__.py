"""The database servers that tests need, and the steps that prepare for the tests."""
