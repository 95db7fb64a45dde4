#include "kit/oauth.h"

#include "kit/encoding.h"
#include "kit/http.h"
#include "kit/text.h"
#include "kit/tree.h"

enum {
    METADATA_TIMEOUT_MS = 5000,
    UNSTATED_LIFE_S = 600,
    MAX_LIFE_S = 24 * 3600,
    MAX_SETBACKS = 3,
    MAX_REFUSALS = 20,
};

pvl_status kit_metadata_get(pvl_call *call, const char *url, const char *const *headers,
                            const pvl_http_response **ret_response) {
    pvl_http_request request = {
        .url = url,
        .headers = headers,
        .flags = PVL_HTTP_IDEMPOTENT | PVL_HTTP_UNMETERED | PVL_HTTP_NO_PROXY,
        .timeout_ms = METADATA_TIMEOUT_MS,
    };
    return kit_http(call, request, ret_response);
}

static pvl_status send_grant(pvl_call *call, const KitGrant *grant,
                             const pvl_http_response **ret_response) {
    if (!grant->body)
        return kit_metadata_get(call, grant->url, grant->headers, ret_response);
    pvl_http_request request = {
        .url = grant->url,
        .headers = grant->headers ? grant->headers : KIT_LIST(KIT_FORM_TYPE),
        .body = grant->body,
        .ca_file = grant->ca_file,
        .ca_pem = grant->ca_pem,
        .server_name = grant->server_name,
        .flags = PVL_HTTP_IDEMPOTENT | PVL_HTTP_UNMETERED,
    };
    return kit_http(call, request, ret_response);
}

static pvl_status fail_grant(pvl_call *call, const KitGrant *grant,
                             const pvl_http_response *response) {
    const pvl_value *body = kit_json_or_null(call, response);
    const char *code = kit_or(kit_get_text(body, "error"), kit_get_text(body, "error.status"));
    const char *detail =
        kit_or(kit_get_text(body, "error_description"), kit_get_text(body, "error.message"));
    const char *secrets[] = {grant->secret, kit_url_escape(call, kit_or(grant->secret, "")),
                             grant->other_secret};
    bool passing = kit_equal(code, "temporarily_unavailable") || kit_equal(code, "server_error");
    pvl_status status = passing ? PVL_UNAVAILABLE : kit_classify_login(response);
    /* From a metadata service these mean "not yet": an identity is still being assigned. */
    bool pending = !grant->body && (response->status == 404 || response->status == 410);
    return kit_fail_reply(call, pending ? PVL_UNAVAILABLE : status, response, grant->service,
                          code ? kit_redact(call, code, secrets, KIT_COUNT(secrets)) : NULL,
                          detail ? kit_redact(call, detail, secrets, KIT_COUNT(secrets)) : NULL,
                          status == PVL_DENIED || pending ? grant->advice
                          : passing                       ? "try again later"
                                                          : NULL);
}

static int64_t expiry_of(pvl_call *call, const pvl_value *reply) {
    int64_t expiry = 0;
    if (kit_parse_time(kit_get_text(reply, "expireTime"), &expiry))
        return expiry;
    int64_t life = kit_get_int(reply, "expires_in", UNSTATED_LIFE_S);
    life = life < 0 ? 0 : life > MAX_LIFE_S ? MAX_LIFE_S : life;
    return kit_host->now_unix_ms(call) + life * 1000;
}

pvl_status kit_oauth_grant(pvl_call *call, KitGrant grant, KitToken *token) {
    const pvl_http_response *response = NULL;
    pvl_status status = send_grant(call, &grant, &response);
    if (status != PVL_OK)
        return kit_fail_within(call, status, "no answer from %s", grant.service);
    if (!kit_succeeded(response))
        return fail_grant(call, &grant, response);

    const pvl_value *reply = NULL;
    KIT_TRY(kit_json(call, response, grant.service, &reply));
    /* Google's impersonation API spells the token and its expiry in its own way. */
    const char *text =
        kit_or(kit_get_text(reply, "access_token"), kit_get_text(reply, "accessToken"));
    if (!text || !kit_fits_header(text))
        return kit_fail(call, PVL_UNAVAILABLE, "%s answered without a usable access token",
                        grant.service);
    token->parts[KIT_OAUTH_TOKEN] = text;
    token->expires_unix_ms = expiry_of(call, reply);
    return PVL_OK;
}

pvl_status kit_session_log_in(KitSession *session) {
    session->http_status = 0;
    return kit_token_get(session->tokens, session->call, &session->token);
}

static pvl_status get_once(KitSession *session, const char *target, int64_t timeout_ms,
                           const pvl_http_response **ret_response) {
    pvl_call *call = session->call;
    KIT_TRY(kit_session_log_in(session));
    const char *const *parts = session->token.parts;
    const char *url =
        *target == '/' ? kit_printf(call, "%s%s", parts[KIT_OAUTH_API], target) : target;
    if (!kit_same_origin(call, url, parts[KIT_OAUTH_API]))
        return kit_fail(call, PVL_UNAVAILABLE,
                        "%s gave a link to another host; it was not followed",
                        parts[KIT_OAUTH_API]);

    const char *authorization =
        kit_printf(call, "%s %s", kit_or(session->token_header, "Authorization: Bearer"),
                   parts[KIT_OAUTH_TOKEN]);
    pvl_http_request request = {
        .url = url,
        .headers = KIT_LIST(authorization, parts[KIT_OAUTH_HEADER]),
        .flags = PVL_HTTP_IDEMPOTENT,
        .timeout_ms = timeout_ms,
    };
    KIT_TRY(kit_http(call, request, ret_response));
    session->http_status = (*ret_response)->status;
    session->refusals = session->http_status == 403 ? session->refusals + 1 : 0;
    return PVL_OK;
}

pvl_status kit_session_get(KitSession *session, const char *target, int64_t timeout_ms,
                           const pvl_http_response **ret_response) {
    KIT_TRY(get_once(session, target, timeout_ms, ret_response));
    if (session->http_status != 401 || session->renewed)
        return PVL_OK;
    session->renewed = true;
    kit_token_reject(session->tokens, &session->token);
    return get_once(session, target, timeout_ms, ret_response);
}

bool kit_session_carries_on(KitSession *session, pvl_status failure) {
    int64_t status = session->http_status;
    if (status == 0 || failure == PVL_THROTTLED)
        return false;
    return failure == PVL_NOT_FOUND || status == 400 || status == 403 || status == 404 ||
           ++session->setbacks < MAX_SETBACKS;
}

const char *kit_session_shut_out(const KitSession *session) {
    if (session->refusals < MAX_REFUSALS)
        return NULL;
    return kit_printf(session->call, "not asked for, after %d refusals in a row; the last: %s",
                      MAX_REFUSALS, kit_host->failure(session->call));
}

const char *kit_session_quote(const KitSession *session, const char *text) {
    return text ? kit_redact(session->call, text, &session->token.parts[KIT_OAUTH_TOKEN], 1) : NULL;
}

const char *kit_permission_verdict(pvl_status status) {
    return status == PVL_OK ? "granted" : status == PVL_DENIED ? "missing" : "not known";
}
