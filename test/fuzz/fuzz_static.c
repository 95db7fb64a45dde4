/* The inventory reader and its matching. The first line is a volume's id; the rest is the file. */
#include <string.h>

#include "fuzz.h"
#include "scripted_host.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *line_end = size > 0 ? memchr(data, '\n', size - 1) : NULL;
    if (!line_end)
        return 0;
    size_t id_length = (size_t)(line_end - data);
    SCRATCH(arena);
    const Question questions[] = {
        scripted_question(arena, "nfs", "path", data, id_length),
        scripted_question(arena, "nfs", "server", data, id_length),
        scripted_question(arena, "iscsi", "targetPortal", data, id_length),
        scripted_question(arena, "csi:san.example.com", "volumeHandle", data, id_length),
    };
    Script script = {.entry = pvl_provider_v1,
                     .config_name = "cloud.conf",
                     .config = (const char *)line_end + 1,
                     .config_length = size - id_length - 1};
    const Answer *answers = scripted_look_up(arena, &script, questions, COUNT_OF(questions));
    for (size_t i = 0; i < COUNT_OF(questions); i++) {
        /* A file is refused when it is read, by name; the host never has to refuse an answer. */
        if (answers[i].status == PVL_CONFIG)
            REQUIRE(strstr(answers[i].message, "cloud.conf") == answers[i].message);
        else
            REQUIRE(answers[i].status == PVL_OK || answers[i].status == PVL_NOT_MINE);
    }
    return 0;
}
