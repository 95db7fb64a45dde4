#include "diagnose/binding_provision.h"

#include "base/clock.h"
#include "base/text.h"
#include "diagnose/binding_match.h"
#include "diagnose/recipe.h"
#include "model/affinity.h"
#include "model/bind.h"
#include "model/quantity.h"

/* A provisioner records an Event as it starts on a claim, however long it then takes. */
#define PROVISIONER_SILENCE_MS MINUTE_MS

enum { LONGEST_QUOTE = 500 };

bool diagnose_selected_node(const ClaimCase *claim_case) {
    const Case *subject = claim_case->subject;
    Arena *arena = subject->arena;
    const Value *claim = claim_case->claim->object;
    const char *name = object_annotation(claim, SELECTED_NODE_ANNOTATION);
    if (text_empty(name) || site_node(subject->site, name))
        return false;
    Lookup node = objects_get(subject->objects, KIND_NODE, NULL, name);
    if (!node.known || node.object)
        return false;
    Value *annotations = value_new(arena, VALUE_OBJECT);
    value_set(arena, annotations, SELECTED_NODE_ANNOTATION, value_new(arena, VALUE_NULL));
    return claim_report(
        claim_case,
        (Finding){
            .cause = CAUSE_SELECTED_NODE_GONE,
            .message = arena_printf(arena,
                                    "Claim %s is to be provisioned for node %s, which is gone, and "
                                    "its annotation " SELECTED_NODE_ANNOTATION
                                    " keeps its pod off every other node",
                                    claim_case->title, name),
            .fix = "Remove the annotation " SELECTED_NODE_ANNOTATION " from the claim, and the "
                   "scheduler selects another node. The claim is unbound and holds no data.",
            .commands =
                recipe_patch_claim(arena, subject->site->cluster_flags, claim,
                                   value_with(arena, NULL, "metadata.annotations", annotations)),
        });
}

bool diagnose_bypassed_scheduler(const ClaimCase *claim_case, const Value *class) {
    const Case *subject = claim_case->subject;
    const char *node = value_path_text(subject->pod, "spec.nodeName");
    return claim_report(
        claim_case,
        (Finding){
            .cause = CAUSE_PROVISIONING_TOPOLOGY,
            .message = arena_printf(subject->arena,
                                    "Claim %s waits for the scheduler to select a node "
                                    "(StorageClass %s is WaitForFirstConsumer), but pod %s "
                                    "bypasses the scheduler with nodeName: %s",
                                    claim_case->title, object_name(class),
                                    object_name(subject->pod), node),
            .fix = "Create the pod again with a nodeSelector on kubernetes.io/hostname in place of "
                   "nodeName.",
        });
}

static const char *topologies_in_words(Arena *arena, const Value *class) {
    const Value *terms = value_get(class, "allowedTopologies");
    Strings words = {0};
    for (size_t i = 0; i < value_count(terms); i++) {
        const Value *demands = value_get(value_at(terms, i), "matchLabelExpressions");
        Strings parts = {0};
        for (size_t j = 0; j < value_count(demands); j++) {
            const Value *demand = value_at(demands, j);
            const Value *expression = expression_new_in(
                arena, expression_key(demand), value_strings(arena, value_get(demand, "values")));
            strings_append(&parts, arena, expression_describe(arena, expression));
        }
        strings_append(&words, arena, strings_join(arena, parts, " and "));
    }
    return text_shorten(arena, strings_join(arena, words, ", or "), LONGEST_QUOTE);
}

/* What the nodes have under the first key that the class asks for. */
static const char *topology_of_nodes(Arena *arena, const Value *class, Nodes nodes) {
    const Value *term = value_at(value_get(class, "allowedTopologies"), 0);
    const char *key = expression_key(value_at(value_get(term, "matchLabelExpressions"), 0));
    Strings values = nodes_label_values(arena, nodes, key);
    return values.count ? arena_printf(arena, "they are in %s", list_in_words(arena, values))
                        : arena_printf(arena, "none has the label %s", key);
}

static Finding outside_topologies(const ClaimCase *claim_case, const Value *class, Nodes nodes) {
    Arena *arena = claim_case->subject->arena;
    return (Finding){
        .cause = CAUSE_PROVISIONING_TOPOLOGY,
        .message =
            arena_printf(arena,
                         "Claim %s cannot be provisioned: the allowedTopologies of "
                         "StorageClass %s (%s) admit none of the schedulable nodes that the "
                         "pod can use; %s",
                         claim_case->title, object_name(class), topologies_in_words(arena, class),
                         topology_of_nodes(arena, class, nodes)),
        .fix = arena_printf(arena,
                            "Give the pod a node that the class allows. Or, if the storage can be "
                            "had where the nodes are, create StorageClass %s again with wider "
                            "allowedTopologies; its existing volumes are not affected.",
                            object_name(class)),
    };
}

static bool find_shortage(const ClaimCase *claim_case, const Value *class, Nodes nodes,
                          Finding *ret_finding) {
    const Case *subject = claim_case->subject;
    Arena *arena = subject->arena;
    const char *driver = value_get_text(class, "provisioner");
    const Value *settings = objects_get(subject->objects, KIND_CSI_DRIVER, NULL, driver).object;
    if (!value_is_true(value_path(settings, "spec.storageCapacity")))
        return false;
    const Value *capacities =
        objects_find(subject->objects, (Query){KIND_CAPACITY, .path = "storageClassName",
                                               .text = object_name(class)});
    if (!capacities)
        return false;
    const char *wanted =
        text_or(value_path_text(claim_case->claim->object, "spec.resources.requests.storage"), "0");
    const char *most = NULL, *where = NULL;
    for (size_t i = 0; i < value_count(capacities); i++) {
        for (size_t j = 0; j < nodes.count; j++) {
            const char *offered = capacity_offered(value_at(capacities, i), nodes.items[j].labels);
            if (!offered)
                continue;
            if (quantity_read(offered) >= quantity_read(wanted))
                return false;
            if (!most || quantity_read(offered) > quantity_read(most)) {
                most = offered;
                where = nodes.items[j].name;
            }
            break;
        }
    }
    *ret_finding = (Finding){
        .cause = CAUSE_PROVISIONING_TOPOLOGY,
        .message = arena_printf(
            arena,
            "Claim %s asks for %s of StorageClass %s, but on the nodes that the pod can use, "
            "driver %s reports %s",
            claim_case->title, wanted, object_name(class), driver,
            most ? arena_printf(arena, "a storage capacity of at most %s (node %s)", most, where)
                 : "no storage capacity at all"),
        .fix = most ? arena_printf(arena, "Add storage there. Or %s",
                                   claim_recreation_advice(claim_case, "a smaller request"))
                    : "Check that the driver's provisioner runs and publishes CSIStorageCapacity "
                      "objects for this class, and that those nodes have storage for it.",
    };
    return true;
}

bool diagnose_no_place(const ClaimCase *claim_case, const Value *class) {
    Nodes nodes = claim_candidate_nodes(claim_case), allowed = {0};
    for (size_t i = 0; i < nodes.count; i++)
        if (class_allows(class, nodes.items[i].labels))
            nodes_append(&allowed, claim_case->subject->arena, nodes.items[i]);
    Finding finding;
    if (nodes.count == 0)
        return false;
    if (allowed.count == 0)
        finding = outside_topologies(claim_case, class, nodes);
    else if (!find_shortage(claim_case, class, allowed, &finding))
        return false;
    return !claim_has_pv_on(claim_case, nodes) && claim_report(claim_case, finding);
}

/* The external one that the binder handed the claim to, which for an in-tree class is the CSI
 * driver; NULL until it has. */
static const char *external_provisioner(const Value *claim) {
    return text_or(object_annotation(claim, PROVISIONER_ANNOTATION),
                   object_annotation(claim, BETA_PROVISIONER_ANNOTATION));
}

/* Not one from before the class was made, nor the binder's once it has handed the claim over. */
static const Value *current_failure(const ClaimCase *claim_case, const Value *class) {
    const Value *claim = claim_case->claim->object;
    const Value *failure =
        objects_latest_warning(claim_case->subject->objects, claim, "ProvisioningFailed");
    int64_t class_unix_ms = 0;
    if (timestamp_parse(text_or(value_path_text(class, "metadata.creationTimestamp"), ""),
                        &class_unix_ms) &&
        last_seen_unix_ms_of(failure) < class_unix_ms)
        return NULL;
    bool from_binder =
        text_equal(value_path_text(failure, "source.component"), "persistentvolume-controller");
    return from_binder && external_provisioner(claim) ? NULL : failure;
}

static bool report_failure(const ClaimCase *claim_case, const Value *class, const Value *failure) {
    Arena *arena = claim_case->subject->arena;
    const Value *claim = claim_case->claim->object;
    const char *provisioner =
        text_or(external_provisioner(claim), value_get_text(class, "provisioner"));
    const char *words = text_or(value_get_text(failure, "message"), "");
    return claim_report(
        claim_case,
        (Finding){
            .cause = CAUSE_PROVISIONING_FAILED,
            .message = arena_printf(arena, "Provisioning by %s fails for claim %s: \"%s\"%s",
                                    text_or(provisioner, "its class"), claim_case->title,
                                    text_shorten(arena, words, LONGEST_QUOTE),
                                    near_miss_in_class(claim_case)),
            .fix = arena_printf(arena,
                                "Put right what it reports, such as its rights, a quota or the "
                                "parameters of StorageClass %s. It tries again by itself.",
                                text_or(storage_class_of(claim), "")),
        });
}

static bool is_unanswered(const Case *subject, const Value *claim) {
    const Value *request = objects_latest_notice(subject->objects, claim, "ExternalProvisioning");
    const char *since = text_or(value_get_text(request, "firstTimestamp"),
                                value_path_text(request, "metadata.creationTimestamp"));
    return request && !happened_within(subject, since, PROVISIONER_SILENCE_MS) &&
           !objects_latest_notice(subject->objects, claim, "Provisioning") &&
           !objects_latest_notice(subject->objects, claim, "ProvisioningSucceeded");
}

static bool report_silence(const ClaimCase *claim_case, const char *provisioner) {
    const Case *subject = claim_case->subject;
    Arena *arena = subject->arena;
    const char *class = text_or(storage_class_of(claim_case->claim->object), "");
    Lookup driver = objects_get(subject->objects, KIND_CSI_DRIVER, NULL, provisioner);
    bool installed = driver.object || nodes_have_driver(subject->site->distinct, provisioner);
    return claim_report(
        claim_case,
        (Finding){
            .cause = CAUSE_NO_PROVISIONER,
            .message = arena_printf(
                arena,
                "Claim %s has waited over a minute for provisioner %s of StorageClass %s, which "
                "has not begun on it%s%s",
                claim_case->title, provisioner, class,
                installed || !driver.known ? "" : "; no CSI driver of that name is installed",
                near_miss_in_class(claim_case)),
            .fix = installed ? arena_printf(arena,
                                            "Driver %s is installed: check that its controller "
                                            "pods run, and read their provisioner's log.",
                                            provisioner)
                             : arena_printf(arena,
                                            "Install or start %s, and the claim is provisioned. If "
                                            "the name is wrong, correct StorageClass %s, then %s",
                                            provisioner, class,
                                            claim_recreation_advice(claim_case, "that class")),
        });
}

bool diagnose_provisioner(const ClaimCase *claim_case, const Value *class) {
    const Value *claim = claim_case->claim->object;
    const Value *failure = current_failure(claim_case, class);
    if (failure)
        return report_failure(claim_case, class, failure);
    const char *provisioner = external_provisioner(claim);
    bool is_due = !class_binds_late(class) || object_annotation(claim, SELECTED_NODE_ANNOTATION);
    return provisioner && is_due && is_unanswered(claim_case->subject, claim) &&
           report_silence(claim_case, provisioner);
}
