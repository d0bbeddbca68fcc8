"""What a report says only of the games: the tables and figures of the paper."""
