"""What the commands do besides converting: verify, the reports and the page, and a new frontend's scaffold."""
