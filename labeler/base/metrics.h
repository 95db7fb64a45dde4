/* Prometheus metrics. Define a `static Metric` where it is measured; it appears on first use.
 * Label values must come from a small, fixed set: never a PV's name. Thread-safe. */
#pragma once

#include "base/buffer.h"

enum { METRIC_MAX_LABELS = 3 };

typedef enum { METRIC_COUNTER, METRIC_GAUGE, METRIC_HISTOGRAM /* of seconds */ } MetricType;

typedef struct Metric {
    const char *name; /* after the prefix "pv_labeler_" */
    const char *help;
    MetricType type;
    const char *labels[METRIC_MAX_LABELS];

    struct Metric *next;
    struct MetricSeries *series;
} Metric;

/* Counts up by, sets to, or observes `amount`, as the type says. The label values follow it.
 * Recording 0 makes a counter's series appear, so that rate() sees its first increase. */
#define metric_record(metric, amount, ...)                                                         \
    metric_record_labelled(metric, amount,                                                         \
                           &(const char * [METRIC_MAX_LABELS + 1]){NULL, __VA_ARGS__}[1])
void metric_record_labelled(Metric *metric, double amount, const char *const *label_values);

/* The text exposition format. */
void metrics_render(Buffer *out);
