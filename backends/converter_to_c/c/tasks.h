/* Runs the tasks of a kernel, on the caller's threads if it has lent some. */

/* Does the tasks from `first` to before `last`. The job holds the kernel's arguments. */
typedef void task_range(const void *job, index_t first, index_t last);

static inline void run_tasks(const run_context *context, task_range *tasks, const void *job, index_t count) {
    if (context->share && count > 1) context->share(context->pool, tasks, job, count);
    else tasks(job, 0, count);
}

/* For dynamic sizes. A short kernel ends before another thread could help. */
static inline void run_tasks_shared_if(int is_long, const run_context *context, task_range *tasks, const void *job,
                                       index_t count) {
    if (is_long) run_tasks(context, tasks, job, count);
    else tasks(job, 0, count);
}
