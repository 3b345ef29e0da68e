SELECT max(seq) FROM notify_enqueue
