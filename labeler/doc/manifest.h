/* Files of Kubernetes objects: YAML documents or a stream of JSON values, and the Lists in them. */
#pragma once

#include "doc/packed.h"

/* Above `kubectl get pv,nodes -o json` for 100,000 PVs and 5,000 nodes. */
#define MANIFEST_MAX_BYTES (1024 * MIB)

typedef struct Manifest {
    const Value *object;            /* it may be packed, if the file was read with a packer */
    const char *kind, *api_version; /* its own, else what a typed List implies, else "" */
    const char *file;
    uint32_t line;
} Manifest;

typedef struct ManifestFile {
    Manifest *items; /* in order; a List gives its items, not itself */
    size_t count;
    Source source;
} ManifestFile;

/* What messages call the file at `path`. */
const char *manifest_file_name(const char *path);

/* The path "-" is standard input. The text is not kept. Errors read "file:line: cause". */
bool manifest_read(Arena *arena, const char *path, ManifestFile *ret_file, Error *error);

/* The two halves of manifest_read. The result borrows `name` and `text`. */
bool manifest_load(Arena *arena, const char *path, const char **ret_name, char **ret_text,
                   size_t *ret_length, Error *error);
bool manifest_parse(Arena *arena, const char *name, const char *text, size_t length,
                    SourceOptions options, ManifestFile *ret_file, Error *error);

/* With a packer, which may be NULL. */
bool manifest_parse_packing(Arena *arena, const char *name, const char *text, size_t length,
                            SourceOptions options, Packer *packer, ManifestFile *ret_file,
                            Error *error);
/* Finds the objects in a text that is parsed already. */
bool manifest_collect(Arena *arena, Source source, ManifestFile *ret_file, Error *error);

/* Whether it is of this kind in the core API group. */
bool manifest_is(const Manifest *manifest, const char *kind);

/* The file's documents, with whatever objects have since been put into `items`. */
const Value *manifest_documents(Arena *arena, const ManifestFile *file);
