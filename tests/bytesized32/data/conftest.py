from tests.data.conftest import crawled, forget_games_from_files

__all__ = ["crawled", "forget_games_from_files"]
