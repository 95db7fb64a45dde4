#include "cli/answers.h"

#include "base/buffer.h"
#include "base/text.h"
#include "cli/terminal.h"

enum { WINDOW = 4096 };

typedef struct Asker {
    Context *context;
    Inquest inquest;
    const Answer **answers;
    Map distinct;
    size_t first, next; /* the volumes of the window */
} Asker;

static const Answer *keep(Asker *asker, const Answer *answer) {
    Arena *arena = asker->context->arena;
    AUTO(buffer_done) Buffer key = {0};
    buffer_printf(&key, "%d %u %d%d%d %lld %lld %s\n%s\n", answer->status, answer->warning_codes,
                  answer->outdated, answer->well_known_zones, answer->over_limit,
                  (long long)answer->retry_after_ms, (long long)answer->read_unix_ms,
                  text_or(answer->provider, "/"), text_or(answer->region, "/"));
    for (size_t i = 0; i < answer->zones.count; i++)
        buffer_printf(&key, "%s,", answer->zones.items[i]);
    for (size_t i = 0; i < answer->segments.count; i++) {
        const Segment *segment = &answer->segments.items[i];
        buffer_printf(&key, "\n%d%s=%s", segment->required, segment->key, segment->value);
    }
    bool is_about_one = answer->facts || answer->message;
    Answer *kept = is_about_one ? NULL : map_get(&asker->distinct, key.bytes);
    if (kept)
        return kept;
    kept = arena_alloc(arena, sizeof *kept);
    *kept = answer_copy(arena, answer);
    if (!is_about_one)
        map_put(&asker->distinct, buffer_copy(&key, arena), kept);
    return kept;
}

static void show(const Asker *asker, size_t done) {
    if (asker->inquest.shows_progress)
        progress_show("Looking up disks", done, asker->inquest.volumes.count);
}

static void on_progress(void *context, size_t done, size_t total) {
    const Asker *asker = context;
    show(asker, asker->first + (asker->next - asker->first) * done / total);
}

static void ask_window(Asker *asker) {
    SCRATCH(arena);
    Resolver *resolver = asker->context->resolver;
    VolumeSource volumes = asker->inquest.volumes;
    size_t room = MIN_OF(volumes.count - asker->next, (size_t)WINDOW), count = 0;
    Question *questions = arena_array(arena, room, sizeof *questions);
    size_t *places = arena_array(arena, room, sizeof *places);
    for (asker->first = asker->next; asker->next < volumes.count && count < room; asker->next++) {
        SCRATCH(scratch);
        Pv pv = volumes.at(volumes.context, scratch, asker->next).pv;
        Question question;
        if (!pv.object ||
            !resolver_question(resolver, scratch, &pv, asker->inquest.verify, &question))
            continue;
        questions[count] = question_copy(arena, &question);
        places[count++] = asker->next;
    }
    const Answer *answers = resolver_ask_all(resolver, arena, questions, count,
                                             asker->inquest.flags, on_progress, asker);
    for (size_t i = 0; i < count; i++)
        asker->answers[places[i]] = keep(asker, &answers[i]);
}

const Answer **answers_about(Context *context, Inquest inquest) {
    size_t count = inquest.volumes.count;
    Asker asker = {context, inquest,
                   .answers = arena_array(context->arena, count, sizeof(Answer *))};
    if (context->providers.count == 0)
        return asker.answers;
    show(&asker, 0);
    while (asker.next < count)
        ask_window(&asker);
    show(&asker, count);
    map_done(&asker.distinct, NULL);
    return asker.answers;
}
