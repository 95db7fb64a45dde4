/* The pv-labeler provider ABI.
 *
 * A provider is a shared object that exports one function, pvl_provider_v1, and answers one
 * question: where is this volume? The host does the caching, batching, rate limiting and retrying.
 *
 * Growth: structs only gain members at the end, and zero always means the earlier behaviour.
 * Ownership: whatever the host returns lives until the callback returns; whatever the provider
 * passes is copied. The provider owns only `self`.
 * Threads: callbacks block. A pvl_call and its volumes stay on the thread that received them. */
#ifndef PVL_PROVIDER_H
#define PVL_PROVIDER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t pvl_status; /* an unknown value is read as PVL_INTERNAL */
enum {
    PVL_OK = 0,
    PVL_NOT_FOUND = 1,   /* the cloud says that there is no such volume */
    PVL_INVALID = 2,     /* a malformed id; asking again cannot help */
    PVL_DENIED = 3,      /* credentials are missing, refused, or lack a permission */
    PVL_THROTTLED = 4,   /* the host pauses this provider */
    PVL_UNAVAILABLE = 5, /* the network, a 5xx, an unreadable reply */
    PVL_TIMEOUT = 6,
    PVL_CANCELLED = 7,
    PVL_CONFIG = 8,
    PVL_INTERNAL = 9,
    PVL_AMBIGUOUS = 10, /* the id fits several volumes */
    PVL_NOT_MINE = 11   /* not this provider's volume after all; the next provider is asked */
};

enum { PVL_LOG_DEBUG = 0, PVL_LOG_INFO = 1, PVL_LOG_WARNING = 2, PVL_LOG_ERROR = 3 };

enum {
    PVL_FORMAT_JSON = 0,
    PVL_FORMAT_YAML = 1, /* one document; JSON is accepted too */
    /* Go's gcfg INI, as {section: {subsection: {key: [values]}}}. Sections and keys are in lower
     * case, a plain [section] has the subsection "", and a bare key has the value null. */
    PVL_FORMAT_GCFG = 2
};

enum {
    PVL_VALUE_NULL = 0, /* also an absent value */
    PVL_VALUE_BOOL = 1,
    PVL_VALUE_NUMBER = 2,
    PVL_VALUE_STRING = 3,
    PVL_VALUE_ARRAY = 4,
    PVL_VALUE_OBJECT = 5
};

/* What the PV itself says about its zone, for clouds whose ids are not unique. Never an answer. */
enum {
    PVL_HINT_ZONE_LABEL = 0,      /* the zones in the label topology.kubernetes.io/zone */
    PVL_HINT_BETA_ZONE_LABEL = 1, /* those in its failure-domain.beta form */
    PVL_HINT_AFFINITY = 2         /* those that its node affinity is pinned to */
};

enum { PVL_KEY_ZONE = 0, PVL_KEY_REGION = 1 };

/* What a further node label says about a volume. */
enum {
    PVL_TOPOLOGY_ZONE_NAME = 0, /* it has the volume's zone under another name, such as a zone id */
    PVL_TOPOLOGY_REQUIRED = 1   /* only nodes with this value reach the volume; the pin says so */
};

enum {
    PVL_WARNING_OTHER = 0,         /* also an unknown code */
    PVL_WARNING_UNZONED = 1,       /* the volume has no zone, and no zonal node reaches it */
    PVL_WARNING_ZONES_DISAGREE = 2 /* the cloud gives several zones for one place */
};

enum {
    PVL_DISK_UNKNOWN = 0,
    PVL_DISK_AVAILABLE = 1,
    PVL_DISK_ATTACHED = 2,
    PVL_DISK_BUSY = 3, /* being made, changed or deleted */
    PVL_DISK_FAILED = 4
};

enum {
    PVL_HTTP_IDEMPOTENT = 1, /* the host may send it again after a broken connection, 5xx or 429 */
    PVL_HTTP_NO_PROXY = 2,   /* for metadata services */
    PVL_HTTP_INSECURE = 4,   /* no certificate check; only when the user's config says so */
    PVL_HTTP_UNMETERED = 8   /* not a call to the volume API (a login): outside the rate limit */
};

enum {
    /* Nodes are certain to use this provider's zone names, so a zone is written even while it has
     * no node. Without it names are site-defined, and written only when a node carries them. */
    PVL_PROVIDER_WELL_KNOWN_ZONES = 1,
    /* The provider reads volume_hint, so hints are part of what an answer is cached by. */
    PVL_PROVIDER_USES_HINTS = 2,
    /* No id is ever used twice and no volume moves, so an old answer is good for a pin. */
    PVL_PROVIDER_FIXED_PLACES = 4,
    /* The provider answers PVL_CALL_FACTS. */
    PVL_PROVIDER_HAS_FACTS = 8
};

enum {
    PVL_CALL_BACKGROUND = 1, /* no admission waits for it: favour few requests over a quick reply */
    PVL_CALL_FRESH = 2, /* re-verification: use nothing read from the cloud over a minute ago */
    PVL_CALL_FACTS = 4, /* also call volume_set_facts, at the price of further requests */
    /* From a command and not the server, so the login of the cloud's own CLI may be used. */
    PVL_CALL_COMMAND = 8
};

enum {
    /* The user's configuration names this program. The server runs no other. */
    PVL_PROGRAM_CONFIGURED = 1
};

typedef struct pvl_call pvl_call;     /* one callback's deadline, memory and HTTP client */
typedef struct pvl_volume pvl_volume; /* one question, and the slot for its answer */
typedef struct pvl_value pvl_value;   /* a read-only, JSON-shaped tree */

typedef struct pvl_http_request {
    size_t struct_size;
    const char *method, *url;
    const char *const *headers; /* NULL-terminated, each "Name: value" */
    const void *body;
    size_t body_len;
    const char *ca_file; /* replaces the system's roots */
    const char *client_cert_file, *client_key_file;
    /* SHA-1 or SHA-256 of a server certificate that is trusted whoever signed it, in hex. */
    const char *pinned_fingerprint;
    uint64_t flags;     /* PVL_HTTP_*; unknown bits are refused */
    int64_t timeout_ms; /* for each attempt; 0 means 8 seconds */
    /* A host that lacks run_program ignores these two. */
    const char *ca_pem;      /* as ca_file, but the text itself */
    const char *server_name; /* sent and verified in place of the URL's host */
} pvl_http_request;

typedef struct pvl_http_response {
    size_t struct_size;
    int64_t status;
    const char *const *headers; /* NULL-terminated, each "Name: value" */
    const char *body;           /* NUL-terminated */
    size_t body_len;
} pvl_http_response;

/* A helper that prints a credential. It gets no shell, no terminal and no input. */
typedef struct pvl_program {
    size_t struct_size;
    const char *const *arguments;   /* NULL-terminated; the first is looked for in PATH */
    const char *const *environment; /* NULL, or NULL-terminated: further "NAME=value" */
    uint64_t flags;                 /* PVL_PROGRAM_*; unknown bits are refused */
    int64_t timeout_ms;             /* 0 means a minute */
} pvl_program;

/* What the cloud says about a disk, beside its place. Zero and NULL mean unknown. */
typedef struct pvl_disk_facts {
    size_t struct_size;
    const char *driver, *handle; /* what a CSI PV for this disk has in spec.csi */
    int64_t size_bytes;
    int64_t created_unix_ms;
    int64_t state;                  /* PVL_DISK_* */
    const char *state_name;         /* in the cloud's own word */
    const char *const *attached_to; /* NULL-terminated: the cloud's ids of machines */
    const char *const *tags;        /* NULL-terminated: a key, its value, the next key, ... */
} pvl_disk_facts;

/* Host services. One that returns a failure has recorded its cause as if by fail(). */
typedef struct pvl_host {
    size_t struct_size;

    void *(*alloc)(pvl_call *call, size_t size); /* zeroed, never NULL, freed with the call */
    void (*log)(pvl_call *call, int32_t level, const char *message);
    /* Records why the call failed, replacing an earlier cause, and returns `status`. */
    pvl_status (*fail)(pvl_call *call, pvl_status status, const char *message);
    const char *(*failure)(pvl_call *call); /* the recorded cause, or "" */
    uint64_t (*call_flags)(pvl_call *call); /* PVL_CALL_* */
    int64_t (*now_unix_ms)(pvl_call *call);
    int64_t (*remaining_ms)(pvl_call *call); /* 0 once expired or cancelled */
    pvl_status (*sleep_ms)(pvl_call *call, int64_t ms);

    /* PVL_OK whenever a whole reply came, whatever its HTTP status. Redirects are not followed.
     * The host notes a Retry-After header, and honours it if the call ends as throttled. */
    pvl_status (*http)(pvl_call *call, const pvl_http_request *request,
                       const pvl_http_response **ret_response);
    /* Frees a reply, and every tree parsed from its body, early. For long listings. */
    void (*http_release)(pvl_call *call, const pvl_http_response *response);
    /* A small file, NUL-terminated. PVL_NOT_FOUND if there is none, else PVL_CONFIG. */
    pvl_status (*read_file)(pvl_call *call, const char *path, const char **ret_text,
                            size_t *ret_len);
    /* A Kubernetes Secret's data, decoded, as an object of strings. Not during open. */
    pvl_status (*read_secret)(pvl_call *call, const char *name_space, const char *name,
                              const pvl_value **ret_data);

    /* Fails with PVL_CONFIG and "name:line: cause", which never quotes the text. */
    pvl_status (*parse)(pvl_call *call, int32_t format, const char *name, const char *text,
                        size_t len, const pvl_value **ret_value);
    /* Every value_* function takes NULL. */
    int32_t (*value_type)(const pvl_value *value);
    const pvl_value *(*value_get)(const pvl_value *object, const char *key);
    size_t (*value_count)(const pvl_value *array_or_object);
    const pvl_value *(*value_at)(const pvl_value *array_or_object, size_t index,
                                 const char **ret_key); /* ret_key may be NULL */
    const char *(*value_text)(const pvl_value *value);  /* of a string, number or bool; else NULL */
    int64_t (*value_line)(const pvl_value *value);      /* in YAML and gcfg; else 0 */

    /* During open: a node label under which this cloud's CSI driver publishes zones or regions.
     * The first 32 keys of each type count. */
    void (*declare_key)(pvl_call *call, int32_t key_type, const char *key);
    /* During check: one line for the operator, such as the identity that was found. */
    void (*report)(pvl_call *call, const char *line);

    const char *(*volume_kind)(const pvl_volume *volume);        /* one of volume_kinds' forms */
    const pvl_value *(*volume_source)(const pvl_volume *volume); /* spec.<field>, untrusted */
    /* The zones of a PVL_HINT_*, sorted and untrusted; NULL past the last. */
    const char *(*volume_hint)(const pvl_volume *volume, int32_t hint, size_t index);
    void (*volume_add_zone)(pvl_volume *volume, const char *zone);
    /* Before PVL_NOT_FOUND it means that only this region was searched. */
    void (*volume_set_region)(pvl_volume *volume, const char *region);
    void (*volume_warn)(pvl_volume *volume, const char *message); /* on a successful answer */
    /* PVL_OK with no zone and no region means "leave this PV alone". `message` is the cause of a
     * failure: the cloud's own error code, the volume's id, and what to do. */
    void (*volume_finish)(pvl_volume *volume, pvl_status status, const char *message);

    /* An older host's table ends here. Test with PVL_HOST_HAS before using what follows. */

    /* A pin is permanent, so it may rest only on what was read from the cloud at this time or
     * later, by now_unix_ms. 0: anything within answer_lifetime_ms will do. */
    int64_t (*volume_read_after)(const pvl_volume *volume);
    /* For an answer from an earlier reading, such as a listing: when that request was sent. The
     * answer's lifetime then counts from that time. */
    void (*volume_set_read_time)(pvl_volume *volume, int64_t unix_ms);
    /* volume_warn, with a PVL_WARNING_* that the host acts on. */
    void (*volume_warn_coded)(pvl_volume *volume, int32_t code, const char *message);
    /* `role` is a PVL_TOPOLOGY_*. `value` may be "". */
    void (*volume_add_topology)(pvl_volume *volume, int32_t role, const char *key,
                                const char *value);
    void (*volume_set_facts)(pvl_volume *volume, const pvl_disk_facts *facts);
    /* During list_disks: the slot for one more disk. Give it its place and its facts, with their
     * driver and handle, and finish it. */
    pvl_volume *(*listing_add)(pvl_call *call);
    /* The region label that the cluster's nodes share, untrusted; NULL if it is not known. For a
     * provider whose configuration names no region. */
    const char *(*cluster_region)(pvl_call *call);
    /* The program's standard output, NUL-terminated, if it exits with status 0. PVL_CONFIG if it
     * may not be run, else PVL_UNAVAILABLE; the cause quotes no output. Not during open. */
    pvl_status (*run_program)(pvl_call *call, const pvl_program *program, const char **ret_output,
                              size_t *ret_len);
} pvl_host;

#define PVL_HOST_HAS(host, member) ((host)->struct_size > offsetof(pvl_host, member))

typedef struct pvl_provider {
    size_t struct_size;
    const char *name, *version;
    /* NULL-terminated: a PV source field ("awsElasticBlockStore"), "csi:" and a driver's name, or
     * "*" for every volume that no other provider answers for. */
    const char *const *volume_kinds;
    uint64_t flags;           /* PVL_PROVIDER_* */
    uint32_t max_batch;       /* 0 means 1 */
    uint32_t max_concurrency; /* 0 means 1: calls on an instance never overlap */
    uint32_t default_qps;     /* HTTP requests a second; 0 means 10 */
    uint32_t default_burst;   /* 0 means twice the rate */

    /* Parses the configuration and asks nothing of the network, so that an outage cannot stop a
     * start. `config` is NUL-terminated; both are "" with no file. When the file changes, the host
     * opens a new instance and closes the old one once it is idle. */
    pvl_status (*open)(pvl_call *call, const char *config_name, const char *config,
                       size_t config_len, void **ret_self);
    /* GetVolumeLabels. Finish each volume; any left unfinished takes the call's failure. But if a
     * batch fails with PVL_NOT_FOUND, PVL_INVALID, PVL_AMBIGUOUS or PVL_NOT_MINE, each of those is
     * asked about again alone. */
    pvl_status (*get_volume_labels)(void *self, pvl_call *call, pvl_volume *const *volumes,
                                    size_t count);
    void (*close)(void *self, pvl_call *call);

    /* Optional: tries the credentials and permissions. */
    pvl_status (*check)(void *self, pvl_call *call);
    /* Optional, pure and thread-safe: how many leading bytes of a zone's name are its region's
     * name; 0 if it is not one of this cloud's zones. */
    size_t (*region_length)(const char *zone);

    /* How long the host may keep an answer after it was read; 0 means a minute. */
    int64_t answer_lifetime_ms;
    /* Optional: one page of the account's disks, through listing_add. `cursor` is NULL for the
     * first page. Set *ret_next_cursor, in call memory, unless this page is the last. */
    pvl_status (*list_disks)(void *self, pvl_call *call, const char *cursor,
                             const char **ret_next_cursor);
} pvl_provider;

/* The only exported symbol; the ABI's major version is in its name. `host` lives as long as the
 * process. Return NULL if host->struct_size is too small for what the provider needs. */
__attribute__((visibility("default"))) const pvl_provider *pvl_provider_v1(const pvl_host *host);

#ifdef __cplusplus
}
#endif

#endif
