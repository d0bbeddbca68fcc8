"""The human study: the test that a person takes, and the annotations of the paper."""
