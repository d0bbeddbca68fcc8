"""Record three worlds from outside code, to judge a learner on logs that it was not designed on.

    pip install -r benchmarks/held_out/requirements.txt
    python -m benchmarks.held_out OUT

Each world's file names its source and licence. Whoever designs a learner should read neither
those files nor the logs before the design is fixed.
"""
