"""Reading and writing: tables, data directories, audio, archives, models, trials and reports."""
