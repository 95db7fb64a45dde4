#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"

static bool fail_with(int number, const char *action, const char *name, Error *error) {
    error_format(error, "cannot %s %s: %s", action, name, strerror(number));
    errno = number;
    return false;
}

static bool fail_too_large(const char *name, size_t limit, Error *error) {
    bool in_mib = limit % MIB == 0;
    error_format(error, "%s is larger than the limit of %zu %s", name,
                 in_mib ? limit / MIB : limit / KIB, in_mib ? "MiB" : "KiB");
    errno = EFBIG;
    return false;
}

bool file_read_descriptor(Arena *arena, int descriptor, const char *name, size_t limit,
                          char **ret_text, size_t *ret_length, Error *error) {
    struct stat status;
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
        (size_t)status.st_size > limit)
        return fail_too_large(name, limit, error);

    AUTO(buffer_done) Buffer content = {0};
    char chunk[16 * 1024];
    for (ssize_t got; (got = read(descriptor, chunk, sizeof chunk)) != 0;) {
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return fail_with(errno, "read", name, error);
        if (content.length + (size_t)got > limit)
            return fail_too_large(name, limit, error);
        buffer_append(&content, chunk, (size_t)got);
    }
    *ret_text = buffer_copy(&content, arena);
    if (ret_length)
        *ret_length = content.length;
    return true;
}

bool file_read(Arena *arena, const char *path, size_t limit, char **ret_text, size_t *ret_length,
               Error *error) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return fail_with(errno, "read", path, error);
    bool complete =
        file_read_descriptor(arena, descriptor, path, limit, ret_text, ret_length, error);
    int cause = errno;
    close(descriptor);
    errno = cause;
    return complete;
}

static bool fill(int descriptor, const struct stat *like, const char *text, size_t length) {
    while (length > 0) {
        ssize_t written = write(descriptor, text, length);
        if (written < 0 && errno != EINTR)
            return false;
        text += MAX_OF(written, 0);
        length -= (size_t)MAX_OF(written, 0);
    }
    /* Only root may give a file away; anyone else's edit makes it theirs, as with an editor. */
    if (fchown(descriptor, like->st_uid, like->st_gid) != 0 && errno != EPERM && errno != EINVAL)
        return false;
    return fchmod(descriptor, like->st_mode & 07777) == 0 && fsync(descriptor) == 0;
}

bool file_replace(const char *path, const char *text, size_t length, Error *error) {
    SCRATCH(arena);
    AUTO(free) char *target = realpath(path, NULL);
    struct stat status;
    if (!target || stat(target, &status) != 0 || access(target, W_OK) != 0)
        return fail_with(errno, "write", path, error);

    int folder_length = (int)(strrchr(target, '/') - target);
    char *temporary = arena_printf(arena, "%.*s/.pv-labeler-XXXXXX", folder_length, target);
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    if (descriptor < 0)
        return fail_with(errno, "write beside", path, error);
    bool replaced = fill(descriptor, &status, text, length) && rename(temporary, target) == 0;
    int cause = errno;
    close(descriptor);
    if (!replaced)
        unlink(temporary);
    return replaced || fail_with(cause, "write", path, error);
}
