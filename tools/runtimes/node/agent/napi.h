/* The parts of Node-API, V8 and Node that the agent calls.
 *
 * They are declared here so that building needs none of Node's headers, and are weak so that the
 * probe loads into programs that are not Node. A napi_value, like V8's Local, points to a slot that
 * holds a tagged word. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define IMPORT __attribute__((weak, visibility("default")))

typedef struct napi_env *napi_env;
typedef const uint64_t *napi_value;
typedef struct napi_callback_info *napi_callback_info;
typedef napi_value napi_callback(napi_env env, napi_callback_info info);

/* Each returns 0 if it succeeds. */
IMPORT int napi_get_cb_info(napi_env env, napi_callback_info info, size_t *count,
                            napi_value *arguments, napi_value *receiver, void **data);
IMPORT int napi_call_function(napi_env env, napi_value receiver, napi_value function, size_t count,
                              const napi_value *arguments, napi_value *result);
IMPORT int napi_create_function(napi_env env, const char *name, size_t length, napi_callback *call,
                                void *data, napi_value *result);
IMPORT int napi_create_int64(napi_env env, int64_t value, napi_value *result);
IMPORT int napi_create_string_utf8(napi_env env, const char *text, size_t length,
                                   napi_value *result);
IMPORT int napi_create_reference(napi_env env, napi_value value, uint32_t count, void **result);
IMPORT int napi_add_env_cleanup_hook(napi_env env, void (*hook)(void *data), void *data);
IMPORT int napi_get_prototype(napi_env env, napi_value object, napi_value *result);
IMPORT int napi_get_reference_value(napi_env env, void *reference, napi_value *result);
IMPORT int napi_get_value_int64(napi_env env, napi_value value, int64_t *result);
IMPORT int napi_get_value_string_utf8(napi_env env, napi_value value, char *into, size_t size,
                                      size_t *length);
IMPORT int napi_get_and_clear_last_exception(napi_env env, napi_value *result);
IMPORT int napi_is_promise(napi_env env, napi_value value, bool *result);
IMPORT int napi_run_script(napi_env env, napi_value source, napi_value *result);
IMPORT int napi_set_named_property(napi_env env, napi_value object, const char *name,
                                   napi_value value);

/* C++ functions. The first parameter of a method is its object. */
IMPORT void napi_register(
    napi_value exports, napi_value module, napi_value context,
    napi_value (*start)(napi_env env, napi_value exports),
    int version) __asm__("_Z30napi_module_register_by_symbolN2v85LocalINS_6ObjectEEENS0_INS_"
                         "5ValueEEENS0_INS_7ContextEEEPFP12napi_value__P10napi_env__S8_Ei");
IMPORT napi_value v8_new_object(void *isolate) __asm__("_ZN2v86Object3NewEPNS_7IsolateE");
IMPORT napi_value v8_current_context(void *isolate) __asm__("_ZN2v87Isolate17GetCurrentContextEv");
IMPORT void v8_set_promise_hook(
    void *isolate,
    void (*hook)(
        int event, napi_value promise,
        napi_value parent)) __asm__("_ZN2v87Isolate14SetPromiseHookEPFvNS_15PromiseHookTypeENS_"
                                    "5LocalINS_7PromiseEEENS2_INS_5ValueEEEE");
IMPORT int v8_promise_state(napi_value promise) __asm__("_ZN2v87Promise5StateEv");
IMPORT uint32_t v8_context_slot_count(napi_value context) __asm__(
    "_ZN2v87Context29GetNumberOfEmbedderDataFieldsEv");
IMPORT void *
v8_context_slot(napi_value context,
                int index) __asm__("_ZN2v87Context37SlowGetAlignedPointerFromEmbedderDataEi");
IMPORT void *v8_tagged_context_slot(napi_value context, int index, uint16_t tag) __asm__(
    "_ZN2v87Context37SlowGetAlignedPointerFromEmbedderDataEit");
IMPORT napi_value
node_internal_require(void *realm) __asm__("_ZNK4node14PrincipalRealm22builtin_module_requireEv");
IMPORT extern void *const node_realm_methods[] __asm__("_ZTVN4node14PrincipalRealmE");
