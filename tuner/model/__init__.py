"""The fitted model: what a study is for, and what is handed over."""
