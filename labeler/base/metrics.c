#include "base/metrics.h"

#include <stdint.h>

#include "base/text.h"

static const double bounds[] = {0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,
                                0.25,   0.5,   1,      2.5,   5,    10,    30};

typedef struct MetricSeries {
    struct MetricSeries *next;
    char *label_values[METRIC_MAX_LABELS];
    double total;
    uint64_t buckets[COUNT_OF(bounds) + 1];
} MetricSeries;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Metric *all_metrics;

static bool has_labels(const MetricSeries *series, const char *const *values) {
    for (size_t i = 0; i < METRIC_MAX_LABELS; i++)
        if (!text_equal(series->label_values[i], values[i]))
            return false;
    return true;
}

static MetricSeries *find_or_add(Metric *metric, const char *const *values) {
    if (!metric->series) {
        metric->next = all_metrics;
        all_metrics = metric;
    }
    MetricSeries **link = &metric->series;
    while (*link && !has_labels(*link, values))
        link = &(*link)->next;
    if (!*link) {
        *link = xcalloc(1, sizeof **link);
        for (size_t i = 0; i < METRIC_MAX_LABELS; i++)
            (*link)->label_values[i] = xstrdup(values[i]);
    }
    return *link;
}

void metric_record_labelled(Metric *metric, double amount, const char *const *label_values) {
    LOCKED(&lock);
    MetricSeries *series = find_or_add(metric, label_values);
    series->total = metric->type == METRIC_GAUGE ? amount : series->total + amount;
    if (metric->type == METRIC_HISTOGRAM) {
        size_t bucket = 0;
        while (bucket < COUNT_OF(bounds) && amount > bounds[bucket])
            bucket++;
        series->buckets[bucket]++;
    }
}

static void render_label(Buffer *out, bool first, const char *name, const char *value) {
    buffer_printf(out, "%c%s=\"", first ? '{' : ',', name);
    for (; *value; value++) {
        if (strchr("\\\"\n", *value))
            buffer_add_char(out, '\\');
        buffer_append(out, *value == '\n' ? "n" : value, 1);
    }
    buffer_add_char(out, '"');
}

static void render_sample(Buffer *out, const Metric *metric, const MetricSeries *series,
                          const char *suffix, const char *bound, double amount) {
    buffer_printf(out, "pv_labeler_%s%s", metric->name, suffix);
    size_t count = 0;
    for (; count < METRIC_MAX_LABELS && metric->labels[count]; count++)
        render_label(out, count == 0, metric->labels[count],
                     text_or(series->label_values[count], ""));
    if (bound)
        render_label(out, count == 0, "le", bound);
    buffer_printf(out, "%s %.15g\n", count > 0 || bound ? "}" : "", amount);
}

static void render_histogram(Buffer *out, const Metric *metric, const MetricSeries *series) {
    SCRATCH(arena);
    double count = 0;
    for (size_t i = 0; i <= COUNT_OF(bounds); i++) {
        count += (double)series->buckets[i];
        const char *bound = i < COUNT_OF(bounds) ? arena_printf(arena, "%g", bounds[i]) : "+Inf";
        render_sample(out, metric, series, "_bucket", bound, count);
    }
    render_sample(out, metric, series, "_sum", NULL, series->total);
    render_sample(out, metric, series, "_count", NULL, count);
}

void metrics_render(Buffer *out) {
    static const char *const type_names[] = {"counter", "gauge", "histogram"};
    LOCKED(&lock);
    for (const Metric *metric = all_metrics; metric; metric = metric->next) {
        buffer_printf(out, "# HELP pv_labeler_%s %s\n# TYPE pv_labeler_%s %s\n", metric->name,
                      metric->help, metric->name, type_names[metric->type]);
        for (const MetricSeries *series = metric->series; series; series = series->next) {
            if (metric->type == METRIC_HISTOGRAM)
                render_histogram(out, metric, series);
            else
                render_sample(out, metric, series, "", NULL, series->total);
        }
    }
}
