"""Operating and reading timetables."""
