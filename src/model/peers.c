/* Who is at the other end of each connection. */
#include "model/internal.h"
#include "model/saved.h"

static void replace(char **peer, char *text) {
  free(*peer);
  *peer = text;
}

static char *take(char **peer) {
  char *text = *peer;
  *peer = NULL;
  return text;
}

/* With no object, it is of the connection that the thread has just accepted. */
void peer_add(struct model *model, const struct record *record, const char *text) {
  struct object *object = record->peer.object ? object_find(model, record->peer.object) : NULL;
  if (record->peer.object && !object)
    return;
  char **peer = &model->thread->accepted_peer;
  if (object)
    peer = record->flags & SAVED_PEER_IS_WAITING ? &object->waiting_peer : &object->peer;
  replace(peer, record->length ? copy_text(text, record->length) : NULL);
}

/* The listener keeps it until uv_accept, which may come much later. */
void peer_offer(struct thread *thread, struct object *listener) {
  replace(&listener->waiting_peer, take(&thread->accepted_peer));
}

void peer_connect(struct model *model, const struct call_span *call) {
  struct object *listener =
      call->api == API_uv_accept ? object_find(model, call->operands.server) : NULL;
  if (listener && call->object && !is_request(listener->type))
    replace(&call->object->peer, take(&listener->waiting_peer));
  else if (call->handle && call->path.length && apis[call->api].creates == OBJECT_CONNECT)
    replace(&call->handle->peer, copy_text(call->path.bytes, call->path.length));
}
