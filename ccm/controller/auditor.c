#include "controller/auditor.h"

#include "base/clock.h"
#include "base/cluster_time.h"
#include "base/log.h"
#include "base/metrics.h"
#include "controller/finding_counts.h"
#include "net/thread.h"

enum { POLL_MS = 250, PAUSE_PER_PV_MS = 30 };
#define SHORTEST_PAUSE_MS (5 * SECOND_MS)
/* A listing would compete with a burst of changes, so it waits this long for one to end. */
#define LONGEST_BURST_MS (30 * SECOND_MS)
/* Claims, and single nodes, change without the queue hearing of it. */
#define QUIET_PERIOD_MS (5 * MINUTE_MS)

struct Auditor {
    const Reconciler *reconciler;
    const Resolver *resolver;
    pthread_t thread;
};

static Metric last_audit = {.name = "last_audit_timestamp_seconds",
                            .help = "When the findings were last counted.",
                            .type = METRIC_GAUGE};

/* Waits until something has changed, the changes have paused and the backlog is done, or for the
 * quiet period. False if the controller stops first. */
static bool await_news(const Reconciler *reconciler, uint64_t *changes_seen) {
    int64_t due_ms = clock_now_ms() + QUIET_PERIOD_MS, paused_ms = clock_now_ms();
    uint64_t changes_before = *changes_seen;
    while (cancel_sleep(reconciler->writer.cancel, POLL_MS)) {
        PvCounts counts = pv_queue_counts(reconciler->queue);
        if (counts.changes == changes_before)
            paused_ms = clock_now_ms();
        bool in_burst =
            counts.changes != changes_before && clock_now_ms() - paused_ms < LONGEST_BURST_MS;
        changes_before = counts.changes;
        bool has_news = counts.changes != *changes_seen && counts.pass_over && !in_burst;
        if (counts.listed && node_store_ready(reconciler->cluster->nodes) &&
            (has_news || clock_now_ms() >= due_ms)) {
            *changes_seen = counts.changes;
            return true;
        }
    }
    return false;
}

/* So that the load on the API server is the same at any size. */
static int64_t pause_ms(PvCounts counts) {
    int64_t pvs = 0;
    for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        pvs += (int64_t)counts.by_outcome[outcome];
    return MAX_OF(pvs * PAUSE_PER_PV_MS, SHORTEST_PAUSE_MS);
}

static void *audit_now_and_then(void *context) {
    const Auditor *auditor = context;
    const Reconciler *reconciler = auditor->reconciler;
    for (uint64_t changes_seen = UINT64_MAX; await_news(reconciler, &changes_seen);) {
        FindingCounts counts;
        Error error;
        if (finding_counts_take(reconciler, auditor->resolver, &counts, &error)) {
            finding_counts_publish(&counts);
            metric_record(&last_audit, (double)cluster_time_unix_ms() / 1000);
        } else if (!cancel_requested(reconciler->writer.cancel)) {
            log_warning("cannot count the findings: %s", error.message);
        }
        cancel_sleep(reconciler->writer.cancel, pause_ms(pv_queue_counts(reconciler->queue)));
    }
    return NULL;
}

Auditor *auditor_start(const Reconciler *reconciler, const Resolver *resolver) {
    Auditor *auditor = xcalloc(1, sizeof *auditor);
    *auditor = (Auditor){.reconciler = reconciler, .resolver = resolver};
    auditor->thread = thread_start("auditor", audit_now_and_then, auditor);
    return auditor;
}

void auditor_free(Auditor *auditor) {
    if (!auditor)
        return;
    pthread_join(auditor->thread, NULL);
    free(auditor);
    finding_counts_publish(&(FindingCounts){0});
    metric_record(&last_audit, 0);
}
