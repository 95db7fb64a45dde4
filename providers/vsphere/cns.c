#include "cns.h"

#include <stdlib.h>

#include "facts.h"
#include "kit/answer.h"
#include "kit/text.h"
#include "session.h"

#define URL_ALONE "<selection><names>DATASTORE_URL</names></selection>"

enum {
    IDS_PER_QUERY = 200,
    MAX_HALVINGS = 7, /* down to one volume */
    QUICK_MS = 2000,  /* twice as long is still half of a request's timeout */
    MAX_PAGES_PER_QUERY = 200,
    /* Read-ahead's one page holds every volume. This is what it is priced at. */
    LISTING_SIZE = 500,
    /* Short, since Storage vMotion moves a disk and keeps its id. */
    LISTING_MAX_AGE_MS = 60 * 1000,
};

static long long number_at(pvl_call *call, const xmlNode *node, const char *path) {
    return strtoll(kit_or(kit_xml_text(call, node, path), "0"), NULL, 10);
}

static pvl_status send_query(Visit *visit, const char *method, const char *arguments,
                             SoapReply *reply) {
    return vc_soap(visit,
                   (SoapRequest){.is_cns = true,
                                 .method = method,
                                 .object_type = "CnsVolumeManager",
                                 .object_id = "cns-volume-manager",
                                 .arguments = arguments,
                                 .privilege = "Cns.Searchable on the root vCenter Server"},
                   reply);
}

static CnsPage read_volumes(pvl_call *call, const xmlNode *result, bool wants_facts) {
    size_t room = 1;
    KIT_XML_EACH(volume, result, "volumes") {
        room++;
    }
    CnsPage page = {.volumes = kit_host->alloc(call, room * sizeof *page.volumes)};
    KIT_XML_EACH(element, result, "volumes") {
        const char *id = kit_xml_text(call, element, "volumeId/id");
        const char *url = kit_xml_text(call, element, "datastoreUrl");
        if (kit_empty(id))
            continue;
        CnsVolume *volume = &page.volumes[page.count++];
        *volume = (CnsVolume){.id = kit_lower(call, id), .url = kit_empty(url) ? NULL : url};
        if (wants_facts)
            volume->facts = vc_cns_facts(call, volume->id, element);
    }
    return page;
}

/* CnsQueryVolume asks the policy service about each volume, which is slow. This query does not, and
 * has no pages. An older vCenter refuses the selection, or leaves the URLs out. */
static pvl_status query_urls(Visit *visit, const char *id_filter, CnsPage *ret_page) {
    pvl_call *call = visit->call;
    SOAP_REPLY(reply);
    pvl_status status =
        send_query(visit, "CnsQueryAllVolume",
                   kit_printf(call, "<filter>%s</filter>" URL_ALONE, id_filter), &reply);
    if (kit_equal(reply.fault, "InvalidArgument") || kit_equal(reply.fault, "InvalidRequest") ||
        kit_equal(reply.fault, "MethodNotFound") || kit_equal(reply.fault, "NotSupported"))
        visit->vcenter->lacks_selection = true;
    KIT_TRY(status);
    *ret_page = read_volumes(call, kit_xml_child(reply.response, "returnval"), false);
    return PVL_OK;
}

static size_t batch_size(const Visit *visit) {
    return (size_t)IDS_PER_QUERY >> visit->vcenter->cns_halvings;
}

/* Whether a query that timed out is worth sending again with half as many volumes. */
static bool halve_batch(Visit *visit, pvl_status status, size_t size) {
    if (status != PVL_TIMEOUT || size < 2 || kit_host->remaining_ms(visit->call) <= 0)
        return false;
    unsigned halvings = 0;
    while (halvings < MAX_HALVINGS && (size_t)IDS_PER_QUERY >> halvings > size / 2)
        halvings++;
    visit->vcenter->cns_halvings = halvings;
    visit->status = PVL_OK;
    return true;
}

/* An outage halves the batch too, so it has to grow back. */
static void note_pace(Visit *visit, size_t volume_count, int64_t took_ms) {
    unsigned halvings = visit->vcenter->cns_halvings;
    if (halvings > 0 && took_ms < QUICK_MS && volume_count >= (size_t)IDS_PER_QUERY >> halvings)
        visit->vcenter->cns_halvings = halvings - 1;
}

static pvl_status query_page(Visit *visit, const char *id_filter, long long offset, size_t limit,
                             bool wants_facts, CnsPage *ret_page) {
    pvl_call *call = visit->call;
    SOAP_REPLY(reply);
    int64_t sent_ms = kit_host->now_unix_ms(call);
    KIT_TRY(send_query(
        visit, "CnsQueryVolume",
        kit_printf(call,
                   "<filter>%s<cursor><offset>%lld</offset><limit>%zu</limit></cursor></filter>",
                   id_filter, offset, limit),
        &reply));
    const xmlNode *result = kit_xml_child(reply.response, "returnval");
    CnsPage page = read_volumes(call, result, wants_facts);
    note_pace(visit, page.count, kit_host->now_unix_ms(call) - sent_ms);
    long long next = number_at(call, result, "cursor/offset");
    bool has_more = next < number_at(call, result, "cursor/totalRecords");
    page.next_offset = has_more && next > offset ? next : 0;
    page.is_cut_short = has_more && next <= offset;
    *ret_page = page;
    return PVL_OK;
}

pvl_status vc_cns_list(Visit *visit, long long offset, CnsPage *ret_page) {
    pvl_status status;
    size_t size;
    do {
        size = batch_size(visit);
        status = query_page(visit, "", offset, size, true, ret_page);
    } while (halve_batch(visit, status, size));
    KIT_TRY(status);
    if (ret_page->is_cut_short)
        return kit_fail(visit->call, PVL_UNAVAILABLE,
                        "%s counts more CNS volumes than it sends after the first %lld",
                        vc_name(visit), offset);
    return PVL_OK;
}

static pvl_status list_page(void *vcenter, pvl_call *call, KitPage *page) {
    Visit visit = {.vcenter = vcenter, .call = call};
    CnsPage read = {0};
    KIT_TRY(query_urls(&visit, "", &read));
    for (size_t i = 0; i < read.count; i++) {
        if (read.volumes[i].url)
            kit_page_add(page, read.volumes[i].id, read.volumes[i].url);
    }
    return PVL_OK;
}

KitReadAhead *vc_cns_index_new(Vcenter *vcenter) {
    return kit_read_ahead_new((KitListing){.list_page = list_page,
                                           .context = vcenter,
                                           .page_size = LISTING_SIZE,
                                           .ids_per_lookup = IDS_PER_QUERY,
                                           .max_age_ms = LISTING_MAX_AGE_MS});
}

static pvl_status recall(Visit *visit, pvl_volume *const *volumes, CnsVolume *wanted,
                         size_t count) {
    pvl_call *call = visit->call;
    const char **ids = kit_host->alloc(call, count * sizeof *ids);
    const char **urls = kit_host->alloc(call, count * sizeof *urls);
    for (size_t i = 0; i < count; i++)
        ids[i] = wanted[i].id;
    pvl_status status =
        kit_read_ahead_find_volumes(visit->vcenter->cns_index, call, volumes, ids, count, urls);
    for (size_t i = 0; i < count; i++)
        wanted[i].url = urls[i];
    return status == PVL_OK ? PVL_OK : vc_abandon(visit, status);
}

static void take_wanted(const CnsPage *page, CnsVolume *wanted, size_t count) {
    for (const CnsVolume *found = page->volumes; found < page->volumes + page->count; found++) {
        for (size_t i = 0; found->url && i < count; i++) {
            if (kit_equal(wanted[i].id, found->id))
                wanted[i] = *found;
        }
    }
}

/* Names up to `most` of the volumes from *next on that have no URL yet. Gives their number. */
static size_t add_filter(KitText *filter, const CnsVolume *wanted, size_t count, size_t most,
                         size_t *next) {
    size_t named = 0;
    for (; *next < count && named < most; ++*next) {
        if (wanted[*next].url)
            continue;
        kit_addf(filter, "<volumeIds><id>%s</id></volumeIds>",
                 kit_xml_escape(filter->call, wanted[*next].id));
        named++;
    }
    return named;
}

static pvl_status query_batch(Visit *visit, const char *filter, CnsVolume *wanted, size_t count) {
    CnsPage page = {0};
    for (size_t pages = 0; pages < MAX_PAGES_PER_QUERY; pages++) {
        KIT_TRY(query_page(visit, filter, page.next_offset, IDS_PER_QUERY,
                           kit_wants_facts(visit->call), &page));
        take_wanted(&page, wanted, count);
        if (page.next_offset == 0)
            return PVL_OK;
    }
    return kit_fail(visit->call, PVL_UNAVAILABLE,
                    "%s sent more than %d pages for one CnsQueryVolume", vc_name(visit),
                    MAX_PAGES_PER_QUERY);
}

static pvl_status find_in_batches(Visit *visit, CnsVolume *wanted, size_t count) {
    for (size_t first = 0; first < count;) {
        KitText filter = kit_text(visit->call);
        size_t next = first, size = add_filter(&filter, wanted, count, batch_size(visit), &next);
        pvl_status status = size > 0 ? query_batch(visit, filter.data, wanted, count) : PVL_OK;
        if (status == PVL_OK)
            first = next;
        else if (!halve_batch(visit, status, size))
            return status;
    }
    return PVL_OK;
}

/* Sets *ret_settled if the slow query could add nothing. A fault is left to that query too. */
static pvl_status find_quickly(Visit *visit, CnsVolume *wanted, size_t count, bool *ret_settled) {
    KitText filter = kit_text(visit->call);
    CnsPage page = {0};
    size_t next = 0, without_url = 0;
    pvl_status status = add_filter(&filter, wanted, count, count, &next) > 0
                            ? query_urls(visit, filter.data, &page)
                            : PVL_OK;
    if (status != PVL_OK)
        return visit->status == PVL_OK && status == PVL_UNAVAILABLE ? PVL_OK : status;
    take_wanted(&page, wanted, count);
    for (size_t i = 0; i < page.count; i++)
        without_url += !page.volumes[i].url;
    *ret_settled = without_url == 0;
    return PVL_OK;
}

pvl_status vc_cns_find(Visit *visit, pvl_volume *const *volumes, CnsVolume *wanted, size_t count) {
    pvl_call *call = visit->call;
    KIT_TRY(vc_still_usable(visit));
    bool may_select = !visit->vcenter->lacks_selection && !kit_wants_facts(call), settled = false;
    if (may_select && kit_in_background(call))
        KIT_TRY(recall(visit, volumes, wanted, count));
    /* The listing must not outlast a newer answer. */
    for (size_t i = 0; i < count; i++) {
        if (!wanted[i].url)
            kit_read_ahead_forget(visit->vcenter->cns_index, call, wanted[i].id);
    }
    if (may_select)
        KIT_TRY(find_quickly(visit, wanted, count, &settled));
    return settled ? PVL_OK : find_in_batches(visit, wanted, count);
}
