"""From figures to tables and sentences."""
