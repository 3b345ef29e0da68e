-- New ids must follow the copied ones, and fill no gap among them.
SELECT notify_catch_up()
