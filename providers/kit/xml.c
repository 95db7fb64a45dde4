#include "kit/xml.h"

#include <libxml/SAX2.h>
#include <libxml/parser.h>
#include <limits.h>
#include <string.h>

#include "kit/text.h"

void kit_xml_init(void) {
    xmlInitParser();
}

void kit_xml_free(xmlDoc **document) {
    xmlFreeDoc(*document);
    *document = NULL;
}

/* Without a DOCTYPE there are no entities to expand and no files to load. */
static void refuse_doctype(void *context, const xmlChar *name, const xmlChar *external_id,
                           const xmlChar *system_id) {
    (void)name, (void)external_id, (void)system_id;
    xmlParserCtxt *parser = context;
    parser->wellFormed = 0;
    xmlStopParser(parser);
}

/* A tag or attribute of four bytes becomes a node of over a hundred, so bytes are no bound. */
static bool is_too_large(const pvl_http_response *response) {
    size_t marks = 0;
    for (size_t i = 0; response->body_len > KIT_XML_MAX_MARKS && i < response->body_len; i++)
        marks += response->body[i] == '<' || response->body[i] == '=';
    return marks > KIT_XML_MAX_MARKS || response->body_len > INT_MAX;
}

typedef struct Omission {
    const char *name;
    size_t depth; /* inside such an element */
} Omission;

static Omission *omission_of(void *parser) {
    return ((xmlParserCtxt *)parser)->_private;
}

static void on_start(void *parser, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri,
                     int namespace_count, const xmlChar **namespaces, int attribute_count,
                     int default_count, const xmlChar **attributes) {
    Omission *omission = omission_of(parser);
    if (omission->depth > 0 || kit_equal((const char *)name, omission->name))
        omission->depth++;
    else
        xmlSAX2StartElementNs(parser, name, prefix, uri, namespace_count, namespaces,
                              attribute_count, default_count, attributes);
}

static void on_end(void *parser, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri) {
    if (omission_of(parser)->depth > 0)
        omission_of(parser)->depth--;
    else
        xmlSAX2EndElementNs(parser, name, prefix, uri);
}

static void on_text(void *parser, const xmlChar *text, int length) {
    if (omission_of(parser)->depth == 0)
        xmlSAX2Characters(parser, text, length);
}

xmlDoc *kit_xml_parse(const pvl_http_response *response) {
    return kit_xml_parse_without(response, NULL);
}

xmlDoc *kit_xml_parse_without(const pvl_http_response *response, const char *name) {
    xmlParserCtxt *parser = is_too_large(response) ? NULL : xmlNewParserCtxt();
    if (!parser)
        return NULL;
    parser->sax->internalSubset = refuse_doctype;
    Omission omission = {.name = name};
    if (name) {
        parser->_private = &omission;
        parser->sax->startElementNs = on_start;
        parser->sax->endElementNs = on_end;
        parser->sax->characters = parser->sax->cdataBlock = on_text;
    }
    /* Naming the encoding keeps a reply from loading converters, whose errors go to stderr. */
    xmlDoc *document =
        xmlCtxtReadMemory(parser, response->body, (int)response->body_len, NULL, "UTF-8",
                          XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING |
                              XML_PARSE_NOBLANKS | XML_PARSE_COMPACT | XML_PARSE_IGNORE_ENC);
    xmlFreeParserCtxt(parser);
    return document;
}

const xmlNode *kit_xml_root(const xmlDoc *document) {
    return document ? xmlDocGetRootElement(document) : NULL;
}

static bool is_named(const xmlNode *node, const char *name, size_t length) {
    return node->type == XML_ELEMENT_NODE &&
           (!name || (strncmp((const char *)node->name, name, length) == 0 && !node->name[length]));
}

static const xmlNode *first_named(const xmlNode *node, const char *name, size_t length) {
    while (node && !is_named(node, name, length))
        node = node->next;
    return node;
}

bool kit_xml_is(const xmlNode *node, const char *name) {
    return node && is_named(node, name, strlen(name));
}

const xmlNode *kit_xml_child(const xmlNode *parent, const char *name) {
    return parent ? first_named(parent->children, name, name ? strlen(name) : 0) : NULL;
}

const xmlNode *kit_xml_next(const xmlNode *node, const char *name) {
    return node ? first_named(node->next, name, name ? strlen(name) : 0) : NULL;
}

const xmlNode *kit_xml_find(const xmlNode *node, const char *path) {
    while (node && *path) {
        size_t length = strcspn(path, "/");
        node = first_named(node->children, path, length);
        path += length + (path[length] == '/');
    }
    return node;
}

static const char *joined_text(pvl_call *call, const xmlNode *first) {
    if (first && !first->next && first->type == XML_TEXT_NODE && first->content)
        return kit_copy(call, first->content, strlen((const char *)first->content));
    KitText text = kit_text(call);
    for (const xmlNode *node = first; node; node = node->next)
        if ((node->type == XML_TEXT_NODE || node->type == XML_CDATA_SECTION_NODE) && node->content)
            kit_add(&text, (const char *)node->content);
    return text.data;
}

const char *kit_xml_text(pvl_call *call, const xmlNode *node, const char *path) {
    node = kit_xml_find(node, path);
    return node ? joined_text(call, node->children) : NULL;
}

const char *kit_xml_attribute(pvl_call *call, const xmlNode *node, const char *name,
                              const char *namespace_uri) {
    const xmlAttr *attribute =
        node ? xmlHasNsProp(node, (const xmlChar *)name, (const xmlChar *)namespace_uri) : NULL;
    return attribute ? joined_text(call, attribute->children) : NULL;
}
