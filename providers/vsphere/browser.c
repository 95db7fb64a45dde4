#include "browser.h"

#include <stdlib.h>
#include <string.h>

#include "kit/text.h"
#include "session.h"

enum {
    MIN_POLL_MS = 25,
    MAX_POLL_MS = 1000,
    /* A folder is listed whole only once a background batch has this many files in it. */
    FILES_WORTH_LISTING = 4,
    FILES_PER_SEARCH = 20,
    FILES_PER_LISTING = 20000,
    LISTING_MAX_AGE_MS = 60 * 1000,
};

struct FolderIndex {
    Vcenter *vcenter;
    char *browser, *path;
    KitReadAhead *files;
};

static const SoapRequest SEARCH = {.method = "SearchDatastore_Task",
                                   .object_type = "HostDatastoreBrowser",
                                   .privilege = "Datastore.Browse on the datastore"};

static pvl_status read_task(Visit *visit, const char *task, SoapReply *reply,
                            const xmlNode **ret_info) {
    SoapRequest request = {
        .method = "RetrievePropertiesEx",
        .object_type = "PropertyCollector",
        .object_id = "propertyCollector",
        .arguments = kit_printf(visit->call,
                                "<specSet><propSet><type>Task</type><pathSet>info</pathSet>"
                                "</propSet><objectSet>%s</objectSet></specSet><options/>",
                                vc_reference(visit->call, "obj", "Task", task)),
    };
    KIT_TRY(vc_soap(visit, request, reply));
    *ret_info = kit_xml_find(reply->response, "returnval/objects/propSet/val");
    return kit_xml_child(*ret_info, "state")
               ? PVL_OK
               : kit_fail(visit->call, PVL_UNAVAILABLE, "%s does not show the state of its task %s",
                          vc_name(visit), SEARCH.method);
}

static pvl_status pause_for_task(Visit *visit, int64_t pause_ms) {
    pvl_call *call = visit->call;
    pvl_status status = pause_ms > 0 ? kit_host->sleep_ms(call, pause_ms) : PVL_OK;
    if (status == PVL_OK && kit_host->remaining_ms(call) < visit->reserve_ms)
        status = PVL_TIMEOUT;
    if (status == PVL_OK)
        return PVL_OK;
    return vc_abandon(visit, kit_fail(call, status, "%s has not finished its task %s",
                                      vc_name(visit), SEARCH.method));
}

/* `usual_ms` learns how long such a task takes, so that the first poll is mostly the last. */
static pvl_status await_task(Visit *visit, const char *task, _Atomic int64_t *usual_ms,
                             SoapReply *reply, const xmlNode **ret_info) {
    int64_t first_ms = *usual_ms, waited_ms = 0;
    for (int64_t pause_ms = first_ms;;) {
        KIT_TRY(pause_for_task(visit, pause_ms));
        waited_ms += pause_ms;
        KIT_TRY(read_task(visit, task, reply, ret_info));
        const char *state = kit_xml_text(visit->call, *ret_info, "state");
        if (kit_equal(state, "success") || kit_equal(state, "error"))
            break;
        pause_ms = MIN_POLL_MS + (waited_ms < MAX_POLL_MS ? waited_ms : MAX_POLL_MS) / 2;
    }
    /* It creeps down after a first poll that was in time, lest one slow search slow all others. */
    int64_t learnt_ms = waited_ms == first_ms ? first_ms * 31 / 32 : waited_ms;
    *usual_ms = learnt_ms < MAX_POLL_MS ? learnt_ms : MAX_POLL_MS;
    return PVL_OK;
}

/* Gives the parent of the `file` elements, or NULL if the folder does not exist. */
static pvl_status search(Visit *visit, Folder folder, const char *patterns,
                         _Atomic int64_t *usual_ms, SoapReply *reply, const xmlNode **ret_files) {
    pvl_call *call = visit->call;
    SoapRequest request = SEARCH;
    request.object_id = folder.browser;
    request.arguments =
        kit_printf(call, "<datastorePath>%s</datastorePath><searchSpec>%s</searchSpec>",
                   kit_xml_escape(call, folder.path), patterns);
    *ret_files = NULL;
    pvl_status status = vc_soap(visit, request, reply);
    if (status != PVL_OK)
        return kit_equal(reply->fault, "FileNotFound") ? PVL_OK : status;

    const xmlNode *info = NULL;
    const char *task = kit_or(kit_xml_text(call, reply->response, "returnval"), "");
    KIT_TRY(await_task(visit, task, usual_ms, reply, &info));
    *ret_files = kit_xml_child(info, "result");
    const char *fault = vc_fault_type(call, kit_xml_find(info, "error/fault"));
    if (*ret_files || kit_equal(fault, "FileNotFound"))
        return PVL_OK;
    return vc_fail_fault(visit, &request, kit_or(fault, "no result"),
                         kit_xml_text(call, info, "error/localizedMessage"));
}

static pvl_status list_folder(void *context, pvl_call *call, KitPage *page) {
    const FolderIndex *index = context;
    /* A folder too large to list in time must leave time to search it by name. */
    Visit visit = {
        .vcenter = index->vcenter, .call = call, .reserve_ms = kit_host->remaining_ms(call) / 2};
    _Atomic int64_t usual_ms = 0;
    const xmlNode *files;
    SOAP_REPLY(reply);
    KIT_TRY(search(&visit, (Folder){index->browser, index->path},
                   "<matchPattern>*.vmdk</matchPattern>", &usual_ms, &reply, &files));
    KIT_XML_EACH(file, files, "file") {
        kit_page_add(page, kit_or(kit_xml_text(call, file, "path"), ""), "");
    }
    return PVL_OK;
}

/* NULL for a folder that is not worth listing. */
static KitReadAhead *index_of(Vcenter *vcenter, Folder folder, size_t file_count) {
    KIT_LOCKED(&vcenter->mutex);
    for (size_t i = 0; i < vcenter->folder_count; i++) {
        const FolderIndex *index = vcenter->folders[i];
        if (kit_equal(index->browser, folder.browser) && kit_equal(index->path, folder.path))
            return index->files;
    }
    if (file_count < FILES_WORTH_LISTING || vcenter->folder_count == VC_MAX_LISTED_FOLDERS)
        return NULL;
    FolderIndex *index = vcenter->folders[vcenter->folder_count++] = kit_calloc(1, sizeof *index);
    *index = (FolderIndex){vcenter, kit_strdup(folder.browser), kit_strdup(folder.path), NULL};
    index->files = kit_read_ahead_new((KitListing){.list_page = list_folder,
                                                   .context = index,
                                                   .page_size = FILES_PER_LISTING,
                                                   .ids_per_lookup = FILES_PER_SEARCH,
                                                   .max_age_ms = LISTING_MAX_AGE_MS});
    return index->files;
}

void vc_folder_indexes_done(Vcenter *vcenter) {
    for (size_t i = 0; i < vcenter->folder_count; i++) {
        kit_read_ahead_free(vcenter->folders[i]->files);
        free(vcenter->folders[i]->browser);
        free(vcenter->folders[i]->path);
        free(vcenter->folders[i]);
    }
}

/* The browser knows no way to escape a wildcard, so a pattern stops at the first one. What it
 * finds is compared with the name in full. */
static void add_pattern(KitText *patterns, const char *name) {
    size_t plain = strcspn(name, "*?[]\\");
    kit_addf(patterns, "<matchPattern>%s%s</matchPattern>",
             kit_xml_escape(patterns->call, kit_copy(patterns->call, name, plain)),
             name[plain] ? "*" : "");
}

pvl_status vc_find_files(Visit *visit, Folder folder, pvl_volume *const *volumes,
                         const char *const *names, size_t count, bool *ret_exists) {
    pvl_call *call = visit->call;
    KIT_TRY(vc_still_usable(visit));
    const char **listed = kit_host->alloc(call, count * sizeof *listed);
    bool is_background = kit_in_background(call);
    KitReadAhead *index = index_of(visit->vcenter, folder, is_background ? count : 0);
    pvl_status status = index && is_background ? kit_read_ahead_find_volumes(index, call, volumes,
                                                                             names, count, listed)
                                               : PVL_OK;
    if (status != PVL_OK)
        return vc_abandon(visit, status);

    KitText patterns = kit_text(call);
    for (size_t i = 0; i < count; i++) {
        ret_exists[i] = listed[i] != NULL;
        if (!ret_exists[i])
            add_pattern(&patterns, names[i]);
    }
    if (patterns.length == 0)
        return PVL_OK;
    const xmlNode *files;
    SOAP_REPLY(reply);
    KIT_TRY(search(visit, folder, patterns.data, &visit->vcenter->search_ms, &reply, &files));
    KIT_XML_EACH(file, files, "file") {
        const char *name = kit_xml_text(call, file, "path");
        for (size_t i = 0; i < count; i++)
            ret_exists[i] = ret_exists[i] || kit_equal(name, names[i]);
    }
    for (size_t i = 0; index && i < count; i++) {
        if (!ret_exists[i])
            kit_read_ahead_forget(index, call, names[i]);
    }
    return PVL_OK;
}
