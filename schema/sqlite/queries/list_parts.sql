SELECT name FROM sqlite_master WHERE name GLOB 'notify_*'
