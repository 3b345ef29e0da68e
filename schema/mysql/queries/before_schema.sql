-- An ALTER that waits for one open transaction would keep every enqueue waiting behind it.
SET SESSION lock_wait_timeout = 1;
