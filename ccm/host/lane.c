#include "host/lane.h"

#include "base/log.h"
#include "base/metrics.h"
#include "base/text.h"

enum {
    OPEN_TIMEOUT_MS = 30000,
    /* Background work that has stood still this long takes one turn as if it were urgent. */
    BACKGROUND_PATIENCE_MS = 1000,
    SERIAL_BACKGROUND_BATCH = 32, /* an admission may have to wait behind it */
    STUCK_AFTER_MS = 60000,
    FULL_QUEUE_RETRY_MS = 1000,
};

typedef struct SharedInstance {
    Instance instance;
    unsigned users;
} SharedInstance;

typedef struct Worker {
    struct Worker *next;
    Lane *lane;
    pthread_t thread;
    Surroundings around;
    bool prepaid; /* it holds a token for its call's first request */

    /* Under the lock: the call in progress. */
    int64_t deadline_ms; /* 0 if there is none */
    pvl_status waiting_status;
    Error waiting_for;
} Worker;

struct Lane {
    LaneOwner *owner;
    const Plugin *plugin;
    SharedInstance *current;
    Pacer pacer;
    Error pause_cause;

    JobList admissions, background;
    int64_t background_moved_ms;
    pthread_cond_t work;
    Worker *workers;
    unsigned worker_count, idle_workers, background_calls;
};

static Metric lookups_metric = {.name = "lookups_total",
                                .help = "Volumes that providers were asked about, by result.",
                                .type = METRIC_COUNTER,
                                .labels = {"provider", "result"}};
static Metric depth_metric = {.name = "lookup_queue_depth",
                              .help = "Volumes waiting for a provider's worker.",
                              .type = METRIC_GAUGE,
                              .labels = {"provider"}};

static void record_depth(const Lane *lane) {
    metric_record(&depth_metric, (double)(lane->admissions.count + lane->background.count),
                  lane->plugin->name);
}

Lane *lane_new(LaneOwner *owner, const Plugin *plugin, Pacer pacer) {
    Lane *lane = xmalloc(sizeof *lane);
    *lane = (Lane){.owner = owner, .plugin = plugin, .pacer = pacer};
    cond_init_monotonic(&lane->work);
    for (pvl_status status = PVL_OK; status <= PVL_NOT_MINE; status++)
        metric_record(&lookups_metric, 0, plugin->name, status_name(status));
    record_depth(lane);
    return lane;
}

static bool drop_user(Lane *lane, SharedInstance *shared) {
    LOCKED(&lane->owner->lock);
    return --shared->users == 0;
}

static void release_instance(Lane *lane, SharedInstance *shared) {
    if (!shared || !drop_user(lane, shared))
        return;
    /* With no cancellation, so that it can still log out during a stop. */
    AUTO(http_client_free) HttpClient *client = http_client_new();
    instance_close(&shared->instance, &(Surroundings){.client = client});
    free(shared);
}

static void add_keys(Arena *arena, Strings *keys, Strings more) {
    for (size_t i = 0; i < more.count; i++)
        strings_insert(keys, arena, arena_strdup(arena, more.items[i]));
}

bool lane_open(Lane *lane, const ConfigFile *config, Arena *arena, Vocabulary *vocabulary,
               Error *error) {
    Surroundings around = {.cancel = lane->owner->cancel};
    AUTO(call_done) pvl_call call = call_begin(&around, lane->plugin->name, OPEN_TIMEOUT_MS);
    Instance instance;
    pvl_status status = instance_open(lane->plugin, &call, config, &instance);
    if (status != PVL_OK)
        return FAIL(error, "%s: %s", lane->plugin->name, call_cause(&call, status));
    if (vocabulary) {
        add_keys(arena, &vocabulary->zone_keys, call.declared.zone_keys);
        add_keys(arena, &vocabulary->region_keys, call.declared.region_keys);
    }

    SharedInstance *opened = xmalloc(sizeof *opened);
    *opened = (SharedInstance){instance, 1};
    pthread_mutex_lock(&lane->owner->lock);
    SharedInstance *replaced = lane->current;
    lane->current = opened;
    pthread_mutex_unlock(&lane->owner->lock);
    release_instance(lane, replaced);
    return true;
}

/* Turning jobs away */

static Answer failure(const Lane *lane, pvl_status status, const char *message,
                      int64_t retry_after_ms) {
    return (Answer){.status = status,
                    .provider = lane->plugin->name,
                    .message = message,
                    .retry_after_ms = retry_after_ms};
}

/* Whether the lane takes no jobs just now. */
static bool is_closed(const Lane *lane, Arena *arena, Answer *ret_refusal) {
    int64_t paused_ms = pacer_paused_ms(&lane->pacer, clock_now_ms());
    if (cancel_requested(lane->owner->cancel))
        *ret_refusal = failure(lane, PVL_CANCELLED, "the look-up was cancelled", 0);
    else if (paused_ms > 0)
        *ret_refusal =
            failure(lane, PVL_THROTTLED, arena_strdup(arena, lane->pause_cause.message), paused_ms);
    else
        return false;
    return true;
}

static void settle_all(Lane *lane, JobList *jobs, Answer answer, Outbox *outbox) {
    for (Job *job; (job = job_list_shift(jobs));)
        lane->owner->settle(lane->owner->context, job, answer, outbox);
}

static void empty_if_closed(Lane *lane, Outbox *outbox) {
    Answer refusal;
    if (!is_closed(lane, outbox->arena, &refusal))
        return;
    settle_all(lane, &lane->admissions, refusal, outbox);
    settle_all(lane, &lane->background, refusal, outbox);
    record_depth(lane);
}

/* What a call asks of its worker */

static void note_waiting(void *context, pvl_status status, const char *cause, int64_t quiet_ms) {
    Worker *worker = context;
    Pacer *pacer = &worker->lane->pacer;
    int64_t quiet_until_ms = clock_now_ms() + quiet_ms;
    LOCKED(&worker->lane->owner->lock);
    worker->waiting_status = status;
    error_format(&worker->waiting_for, "%s", cause);
    pacer->quiet_until_ms = MAX_OF(pacer->quiet_until_ms, quiet_until_ms);
}

static pvl_status pace(void *context, pvl_call *call) {
    Worker *worker = context;
    Lane *lane = worker->lane;
    int64_t urgent_from_ms =
        call->flags & PVL_CALL_BACKGROUND ? clock_now_ms() + BACKGROUND_PATIENCE_MS : 0;
    pvl_status status = PVL_OK;
    for (bool paid = false; !paid && status == PVL_OK;) {
        Answer refusal;
        pthread_mutex_lock(&lane->owner->lock);
        bool closed = is_closed(lane, call->arena, &refusal);
        int64_t now_ms = clock_now_ms(), wait_ms = lane->pacer.quiet_until_ms - now_ms;
        if (closed || worker->prepaid) {
            paid = true;
        } else {
            wait_ms = pacer_wait_ms(&lane->pacer, false, now_ms);
            paid = wait_ms <= 0 || now_ms >= urgent_from_ms;
            wait_ms =
                paid ? pacer_take(&lane->pacer, now_ms) : MIN_OF(wait_ms, urgent_from_ms - now_ms);
        }
        pthread_mutex_unlock(&lane->owner->lock);
        worker->prepaid = false;
        status = closed ? call_fail(call, refusal.status, "%s", refusal.message)
                        : call_sleep(call, wait_ms);
    }
    return status;
}

/* Choosing the next batch */

static size_t batch_limit(const Lane *lane, const JobList *queue) {
    const pvl_provider *provider = &lane->plugin->provider;
    bool blocks_admissions = queue == &lane->background && provider->max_concurrency == 1;
    return blocks_admissions ? MIN_OF(provider->max_batch, SERIAL_BACKGROUND_BATCH)
                             : provider->max_batch;
}

static int64_t background_wait_ms(Lane *lane, int64_t now_ms) {
    unsigned most_calls = MAX_OF(lane->plugin->provider.max_concurrency - 1, 1);
    if (lane->background.count == 0 || lane->background_calls >= most_calls)
        return NO_DEADLINE;
    int64_t patience_ms = lane->background_moved_ms + BACKGROUND_PATIENCE_MS - now_ms;
    if (patience_ms <= 0)
        return pacer_wait_ms(&lane->pacer, true, now_ms);
    /* Beside a call that is under way, only a full batch is worth another. */
    bool worthwhile = lane->background_calls == 0 ||
                      lane->background.count >= batch_limit(lane, &lane->background);
    if (!worthwhile || lane->admissions.count > 0)
        return patience_ms;
    int64_t wait_ms = pacer_wait_ms(&lane->pacer, false, now_ms);
    return MIN_OF(wait_ms, patience_ms);
}

/* Waits until a queue has jobs and a token is there for them, so that batches grow while the rate
 * limit bites. NULL once the lane has stopped. */
static JobList *await_turn(Lane *lane) {
    while (!cancel_requested(lane->owner->cancel)) {
        int64_t now_ms = clock_now_ms();
        int64_t background_ms = background_wait_ms(lane, now_ms);
        int64_t admission_ms =
            lane->admissions.count > 0 ? pacer_wait_ms(&lane->pacer, true, now_ms) : NO_DEADLINE;
        if (background_ms <= 0)
            return &lane->background;
        if (admission_ms <= 0)
            return &lane->admissions;
        int64_t wait_ms = MIN_OF(background_ms, admission_ms);
        cond_wait_until(&lane->work, &lane->owner->lock,
                        wait_ms == NO_DEADLINE ? NO_DEADLINE : now_ms + wait_ms);
    }
    return NULL;
}

/* Workers */

typedef struct Batch {
    JobList jobs;
    uint64_t flags; /* PVL_CALL_* */
    SharedInstance *shared;
} Batch;

static void wake_worker(Lane *lane);

static bool take_batch(Worker *worker, Batch *ret_batch) {
    Lane *lane = worker->lane;
    LOCKED(&lane->owner->lock);
    JobList *queue = await_turn(lane);
    if (!queue)
        return false;

    Batch batch = {.shared = lane->current};
    batch.shared->users++;
    int64_t now_ms = clock_now_ms();
    if (queue == &lane->background) {
        batch.flags = PVL_CALL_BACKGROUND;
        lane->background_calls++;
        lane->background_moved_ms = now_ms;
    }
    while (queue->count > 0 && batch.jobs.count < batch_limit(lane, queue)) {
        Job *job = job_list_shift(queue);
        job->worker = worker;
        batch.flags |= job->fresh ? PVL_CALL_FRESH : 0;
        job_list_append(&batch.jobs, job);
    }
    record_depth(lane);

    pacer_take(&lane->pacer, now_ms);
    worker->prepaid = true;
    worker->deadline_ms = now_ms + LOOKUP_TIMEOUT_MS;
    worker->waiting_status = PVL_OK;
    lane->idle_workers--;
    if (lane->admissions.count + lane->background.count > 0)
        wake_worker(lane);
    *ret_batch = batch;
    return true;
}

static void pause_if_throttled(Lane *lane, Answer *answers, size_t count) {
    int64_t now_ms = clock_now_ms();
    for (size_t i = 0; i < count; i++) {
        if (answers[i].status != PVL_THROTTLED)
            continue;
        if (pacer_paused_ms(&lane->pacer, now_ms) == 0)
            error_format(&lane->pause_cause, "%s is paused after being throttled: %s",
                         lane->plugin->name, answers[i].message);
        pacer_pause(&lane->pacer, answers[i].retry_after_ms, now_ms);
        answers[i].retry_after_ms = pacer_paused_ms(&lane->pacer, now_ms);
    }
    if (pacer_paused_ms(&lane->pacer, now_ms) == 0)
        lane->pacer.pauses = 0;
}

static void finish_batch(Worker *worker, Batch *batch, Answer *answers, Outbox *outbox) {
    Lane *lane = worker->lane;
    LOCKED(&lane->owner->lock);
    worker->deadline_ms = 0;
    if (batch->flags & PVL_CALL_BACKGROUND) {
        lane->background_calls--;
        lane->background_moved_ms = clock_now_ms();
    }
    if (worker->prepaid)
        pacer_refund(&lane->pacer);
    pause_if_throttled(lane, answers, batch->jobs.count);
    for (Job *job; (job = job_list_shift(&batch->jobs)); answers++) {
        job->worker = NULL;
        metric_record(&lookups_metric, 1, lane->plugin->name, status_name(answers->status));
        lane->owner->settle(lane->owner->context, job, *answers, outbox);
    }
    empty_if_closed(lane, outbox);
}

static void run_batch(Worker *worker, Batch *batch) {
    AUTO(call_done)
    pvl_call call = call_begin(&worker->around, worker->lane->plugin->name, LOOKUP_TIMEOUT_MS);
    call.flags = batch->flags;
    Question *questions = arena_array(call.arena, batch->jobs.count, sizeof *questions);
    size_t count = 0;
    for (const Job *job = batch->jobs.first; job; job = job->next)
        questions[count++] = question_decode(call.arena, job->question);

    Answer *answers = instance_look_up(&batch->shared->instance, &call, questions, count);
    Outbox outbox = {.arena = call.arena};
    finish_batch(worker, batch, answers, &outbox);
    outbox_deliver(&outbox);
}

static void *work(void *context) {
    Worker *worker = context;
    Lane *lane = worker->lane;
    for (Batch batch; take_batch(worker, &batch);) {
        run_batch(worker, &batch);
        release_instance(lane, batch.shared);
        LOCKED(&lane->owner->lock);
        lane->idle_workers++;
    }
    return NULL;
}

static void worker_free(Worker *worker) {
    http_client_free(worker->around.client);
    free(worker);
}

static void wake_worker(Lane *lane) {
    if (lane->idle_workers > 0 || lane->worker_count >= lane->plugin->provider.max_concurrency) {
        pthread_cond_signal(&lane->work);
        return;
    }
    Worker *worker = xmalloc(sizeof *worker);
    *worker = (Worker){.next = lane->workers,
                       .lane = lane,
                       .around = {.client = http_client_new(),
                                  .cancel = lane->owner->cancel,
                                  .secrets = lane->owner->secrets,
                                  .context = worker,
                                  .pace = pace,
                                  .waiting = note_waiting}};
    int cause = pthread_create(&worker->thread, NULL, work, worker);
    if (cause != 0) {
        log_error("cannot start a thread for the provider %s: %s", lane->plugin->name,
                  strerror(cause));
        worker_free(worker);
        return;
    }
    lane->workers = worker;
    lane->worker_count++;
    lane->idle_workers++;
}

/* What the owner asks */

void lane_submit(Lane *lane, Job *job, Outbox *outbox) {
    JobList *queue = job->admission ? &lane->admissions : &lane->background;
    size_t limit = job->admission ? LANE_MAX_ADMISSIONS : LANE_MAX_BACKGROUND;
    Answer refusal;
    if (is_closed(lane, outbox->arena, &refusal)) {
        lane->owner->settle(lane->owner->context, job, refusal, outbox);
        return;
    }
    wake_worker(lane);
    if (queue->count >= limit || lane->worker_count == 0) {
        const char *cause =
            lane->worker_count == 0
                ? "no thread could be started for the look-up"
                : arena_printf(outbox->arena, "the limit of %zu look-ups is waiting for %s already",
                               limit, lane->plugin->name);
        refusal = failure(lane, PVL_UNAVAILABLE, cause, FULL_QUEUE_RETRY_MS);
        lane->owner->settle(lane->owner->context, job, refusal, outbox);
        return;
    }
    if (!job->admission && queue->count == 0)
        lane->background_moved_ms = clock_now_ms();
    job_list_append(queue, job);
    record_depth(lane);
}

void lane_promote(Lane *lane, Job *job) {
    if (!job->admission && !job->worker) {
        if (lane->admissions.count >= LANE_MAX_ADMISSIONS)
            return;
        job_list_remove(&lane->background, job);
        job_list_append(&lane->admissions, job);
        wake_worker(lane);
    }
    job->admission = true;
}

static bool is_waiting_on_cloud(const Worker *worker) {
    return worker->deadline_ms != 0 && worker->waiting_status != PVL_OK;
}

Answer lane_explain(Lane *lane, const Job *job, Arena *arena) {
    /* A queued job waits for whatever the calls ahead of it do. A failure says more than silence.
     */
    const Worker *telling = NULL;
    for (const Worker *worker = lane->workers; worker; worker = worker->next)
        if (is_waiting_on_cloud(worker) && (!job->worker || job->worker == worker) &&
            (!telling || telling->waiting_status == PVL_TIMEOUT))
            telling = worker;

    const char *name = lane->plugin->name;
    const char *cause = "it is still working";
    pvl_status status = PVL_TIMEOUT;
    if (!job->worker && lane->idle_workers > 0 && lane->pacer.quiet_until_ms <= clock_now_ms()) {
        cause = "the look-up is waiting for the rate limit (--cloud-qps)";
    } else if (telling) {
        cause = telling->waiting_for.message;
        status = telling->waiting_status;
    }
    return failure(lane, status,
                   arena_printf(arena, "%s has not answered in time: %s", name, cause), 0);
}

bool lane_is_stuck(const Lane *lane) {
    for (const Worker *worker = lane->workers; worker; worker = worker->next)
        if (worker->deadline_ms != 0 && clock_now_ms() > worker->deadline_ms + STUCK_AFTER_MS)
            return true;
    return false;
}

void lane_stop(Lane *lane) {
    SCRATCH(arena);
    Outbox outbox = {.arena = arena};
    pthread_mutex_lock(&lane->owner->lock);
    empty_if_closed(lane, &outbox);
    pthread_cond_broadcast(&lane->work);
    Worker *workers = lane->workers;
    pthread_mutex_unlock(&lane->owner->lock);

    outbox_deliver(&outbox);
    for (Worker *worker = workers; worker; worker = worker->next)
        pthread_join(worker->thread, NULL);
}

void lane_free(Lane *lane) {
    release_instance(lane, lane->current);
    for (Worker *worker = lane->workers, *next; worker; worker = next) {
        next = worker->next;
        worker_free(worker);
    }
    pthread_cond_destroy(&lane->work);
    free(lane);
}
