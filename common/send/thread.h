/* A thread that runs one task at a time for the network loop. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

/* The first member of a struct that holds the task's input and output. It begins as all zeros. */
typedef struct Thread Thread;
struct Thread {
    bool busy; /* from thread_run until thread_collect says true; leave the task alone meanwhile */

    void (*task)(Thread *thread);
    int wake_fd;
    bool started;
    pthread_t id;
    sem_t given;
    atomic_bool finished;
};

/* Adds 1 to the eventfd `wake_fd` when the task has finished. */
void thread_run(Thread *thread, void (*task)(Thread *thread), int wake_fd);

/* True once for each task, after it has finished. */
bool thread_collect(Thread *thread);

/* For one that is not busy. */
void thread_end(Thread *thread);
