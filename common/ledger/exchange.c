/*
 * A commit that fails may have happened all the same. So each try starts from the ledger as it is,
 * and where it finds its work done, it keeps the answer of the try before.
 */
#include "ledger/exchange.h"

#include "base/program.h"
#include "base/worker.h"
#include "config/endpoint.h"
#include "ledger/internal.h"
#include "policy/limit.h"
#include "policy/words.h"

#define BRIEF_WAIT (3 * SECOND / 2)
#define UNTIL_OWN_ENDS (SECOND / 20) /* a refusal would give the recipient's allowance back */

typedef struct {
    Ledger *ledger;
    const Exchange *exchange;
    Millis now, steady; /* one moment, on the ledger's clock and on clock_steady */
    Statuses *routes;
    GHashTable *logs;    /* of limits, by scope */
    GHashTable *holds;   /* name -> Held */
    GPtrArray *ended;    /* the Changes whose verdicts this try has recorded */
    GPtrArray *refunded; /* scopes of limits */
} Commit;

typedef struct {
    const Change *last;
    Hold hold; /* its strings are borrowed */
    int64_t count;
} Held;

void change_reset(Change *change)
{
    g_free(change->hold.cause);
    g_free(change->hold.wakes_on);
    g_free(change->note);
    g_free(change->recipient_scope);
    g_free(change->answer.pause);
    g_clear_pointer(&change->attempt, attempt_free);
    *change = (Change){.claim = change->claim, .intent = change->intent};
}

static RouteScopes *scopes_of(const Commit *commit, const Change *change)
{
    return statuses_scopes(commit->routes, change->route, change->intent->key.event);
}

/* `kind` is "route" for its rate, or "budget". */
static GArray *route_log(const Commit *commit, const char *kind, const Route *route)
{
    g_autofree char *scope = g_strconcat(kind, ":", route->id, NULL);
    return limits_log(commit->logs, scope);
}

static bool budget_spent(const Commit *commit, const Route *route)
{
    return route->budget.count && limit_next(route_log(commit, "budget", route), &route->budget, 0,
                                             commit->now) > commit->now;
}

static void answer(Change *change, AnswerKind kind)
{
    change->answer.kind = kind;
    change->answer.state = change->intent->state;
    change->answer.reason = change->intent->reason;
}

static bool still_claimed(Change *change)
{
    if (intent_holds(change->intent, change->claim))
        return true;
    if (!answer_ends_claim(change->answer.kind))
        answer(change, ANSWER_STALE);
    return false;
}

/* Puts the intent in the hold, and ends its claim unless its attempt has done so. */
static void hold(Commit *commit, Change *change, Hold terms)
{
    g_autofree char *stream = stream_name(change->intent);
    char *name =
        g_strconcat(QUEUE_HOLD, stream, "\t", reason_word(terms.reason), " ", terms.cause, NULL);
    bool for_route = terms.reason == REASON_ROUTE_PAUSED || terms.reason == REASON_RATE;
    intent_hold(change->intent, terms.reason, name, for_route ? terms.cause : NULL, commit->now);
    /* One that has failed goes to the back, so that the next try is another's. */
    if (terms.until == HOLD_POLLED)
        change->intent->next_at = commit->now;
    else if (terms.reason == REASON_QUIET_HOURS)
        change->intent->next_at = terms.until;
    answer(change, ANSWER_RECORDED);

    const Held *earlier = g_hash_table_lookup(commit->holds, name);
    Held held = {change, terms, earlier ? earlier->count + 1 : 1};
    g_hash_table_insert(commit->holds, name, g_memdup2(&held, sizeof held));
}

static void hold_for_route(Commit *commit, Change *change, Reason reason, Millis until)
{
    char *id = change->route->id;
    hold(commit, change, (Hold){reason, id, id, until, change->hold.basis});
}

/* Says in the answer whether the route is closed to the change's event, and returns the details. */
static Admission note_closure(Commit *commit, Change *change)
{
    const RouteScopes *scopes = scopes_of(commit, change);
    Admission admission = route_admit(scopes, change->intent->id, commit->now);
    change->answer.closed = admission.kind == WAIT_FOR_PAUSE || admission.kind == WAIT_FOR_RATE;
    g_free(change->answer.pause);
    change->answer.pause =
        pause_line(scopes, &admission, change->route->id, change->intent->key.event);
    return admission;
}

static void record_decision(Commit *commit, Change *change)
{
    Intent *intent = change->intent;
    Hold terms = change->hold;
    if (!still_claimed(change))
        return;
    /* Under the route's lock, since a resume that came in between has opened the holds already. */
    if (change->kind == CHANGE_HOLD && terms.reason == REASON_ROUTE_PAUSED) {
        Admission admission = route_admit(scopes_of(commit, change), intent->id, commit->now);
        terms.until = MIN(terms.until, admission.until);
        if (admission.kind != WAIT_FOR_PAUSE) {
            answer(change, ANSWER_REPLAN);
            return;
        }
    }
    if (*change->suppressed.text && !suppression_stands(commit->ledger->db, &change->suppressed)) {
        answer(change, ANSWER_REPLAN);
        return;
    }
    if (change->kind == CHANGE_HOLD)
        hold(commit, change, terms);
    else if (change->kind == CHANGE_DELAY)
        intent_delay(intent, terms.reason, terms.until, commit->now);
    else if (change->kind == CHANGE_CLOSE)
        intent_close(intent, terms.reason, change->defect, change->note, commit->now);
    else
        intent_hand_back(intent, commit->now);
    answer(change, ANSWER_RECORDED);
}

/* The send was counted as of its opening; now its true times are known. */
static void recount_send(Commit *commit, const Change *change, const Attempt *attempt)
{
    const Route *route = change->route;
    Millis started = change->sent_at - commit->steady + commit->now;
    Millis ended = change->answered_at - commit->steady + commit->now;
    if (route->rate.count) {
        limit_remove(route_log(commit, "route", route), &route->rate, attempt->started_at);
        limit_add(route_log(commit, "route", route), &route->rate, started, ended);
    }
    /* A refused request still loads the server, but it costs nothing and troubles no recipient. */
    bool refused =
        change->verdict.outcome == OUTCOME_REJECTED || change->verdict.outcome == OUTCOME_DEFERRED;
    if (route->budget.count && refused)
        limit_remove(route_log(commit, "budget", route), &route->budget, attempt->started_at);
    if (!change->recipient_scope)
        return;
    GArray *log = limits_log(commit->logs, change->recipient_scope);
    limit_remove(log, &route->per_recipient, attempt->started_at);
    if (!refused)
        limit_add(log, &route->per_recipient, started, ended);
    else
        g_ptr_array_add(commit->refunded, change->recipient_scope);
}

/* After a verdict, takes an intent that is pending again to its next route, or to a hold. */
static void move_on(Commit *commit, Change *change)
{
    Intent *intent = change->intent;
    if (change->kind == CHANGE_FINISH && budget_spent(commit, change->route))
        route_spend(scopes_of(commit, change), commit->now);
    Admission admission = note_closure(commit, change);
    answer(change, ANSWER_RECORDED);
    if (intent->state != STATE_PENDING || intent->claim != change->claim)
        return;
    bool paused = intent->reason == REASON_ROUTE_PAUSED;
    /* notify-claim may be gone by now, so the next route is tried from here. */
    if ((intent->reason == REASON_NEXT_STEP || (paused && change->has_backup)) &&
        !commit->exchange->stopping) {
        intent_claim(intent, intent->lease, commit->now);
        change->answer.kind = ANSWER_CONTINUED;
    } else if (paused && admission.kind == WAIT_FOR_PAUSE) {
        hold_for_route(commit, change, REASON_ROUTE_PAUSED, admission.until);
    }
}

/* Reads the intent's earlier attempts on the route. They may make a route fault its own. */
static Observation observe(Commit *commit, Change *change)
{
    const Intent *intent = change->intent;
    Verdict *verdict = &change->verdict;
    const char *to = change->attempt ? change->attempt->fingerprint : NULL;
    Observation seen = {{intent->id, change->answer.attempt, to ? (int64_t)g_str_hash(to) + 1 : 0},
                        verdict,
                        .probe = change->probe};
    for (int64_t n = intent->retried_after + 1; n < change->answer.attempt; n++) {
        const Attempt *before = intent_attempt(intent, n);
        g_autofree char *route_id = attempt_route_id(before);
        if (!g_str_equal(route_id, route_base(change->route)->id))
            continue;
        seen.excused_before |=
            verdict_in_run(&before->verdict) && intent_blame(intent, before) == BLAME_ROUTE;
        if (route_blames_message(scopes_of(commit, change), &before->verdict, before->ended_at,
                                 verdict)) {
            verdict->blame = BLAME_MESSAGE;
            /* SMTP says by a 5 that trying again is of no use. */
            if (verdict->stage <= STAGE_FINAL && *verdict->code == '5')
                verdict->outcome = OUTCOME_REJECTED;
        }
    }
    return seen;
}

/* `event` is NULL for the run of all events. */
static void excuse_run(Commit *commit, Change *change, const RouteStatus *run, const char *event)
{
    for (guint i = 0; i < commit->ended->len; i++)
        ledger_save(commit->ledger, ((Change *)commit->ended->pdata[i])->intent);
    change->answer.revived += refusals_excuse(commit->ledger, run, change->route->id, event,
                                              commit->exchange->changes, commit->now);
}

/* A backup is of no use to an address that has just been suppressed. */
static bool goes_to_backup(const Change *change)
{
    return change->has_backup && change->verdict.blame != BLAME_DEAD_ADDRESS;
}

static void record_verdict(Commit *commit, Change *change)
{
    Intent *intent = change->intent;
    RouteScopes *scopes = scopes_of(commit, change);
    Observation seen = observe(commit, change);
    if (!intent_finish(intent, change->answer.attempt, &change->verdict, commit->now)) {
        if (change->answer.kind == ANSWER_OPENED)
            answer(change, ANSWER_RECORDED);
        return;
    }
    if (change->kind == CHANGE_FINISH)
        recount_send(commit, change, intent_attempt(intent, change->answer.attempt));
    g_ptr_array_add(commit->ended, change);
    Judgement judgement = route_observe(scopes, &seen, commit->now);
    if (judgement == EXCUSE_REFUSAL) {
        intent_excuse(intent, change->route->id, commit->now, commit->now);
        return;
    }
    change->answer.revived = 0;
    if (judgement == EXCUSE_RUN)
        excuse_run(commit, change, scopes->of[SCOPE_ROUTE_EVENT], intent->key.event);
    judgement = route_observe_across_events(scopes, &seen);
    if (judgement == EXCUSE_RUN)
        excuse_run(commit, change, scopes->of[SCOPE_ROUTE], NULL);
    else if (judgement == EXCUSE_REFUSAL && !goes_to_backup(change))
        intent_excuse_and_defer(intent, change->route->id, commit->now, commit->now);
}

static void record_refusal(Commit *commit, Change *change)
{
    const Route *route = change->route;
    if (!still_claimed(change))
        return;
    change->answer.attempt = 0;
    if (change->verdict.stage == STAGE_CONNECT && *change->verdict.code &&
        connections_of_others(commit->ledger, route->id, commit->now).connections) {
        intent_hand_back(change->intent, commit->now);
        answer(change, ANSWER_CROWDED);
    } else if (change->attempt) {
        intent_begin(change->intent, attempt_copy(change->attempt), commit->now);
        change->answer.attempt = change->intent->attempt_count;
        record_verdict(commit, change);
    } else {
        Observation seen = observe(commit, change);
        route_observe(scopes_of(commit, change), &seen, commit->now);
        note_closure(commit, change);
        answer(change, ANSWER_REPLAN);
    }
}

static void answer_wait(Change *change, AnswerKind kind, Millis wait)
{
    answer(change, kind);
    change->answer.wait = wait;
}

static bool within_recipient_limits(Commit *commit, Change *change)
{
    char *scope = change->recipient_scope;
    Millis next = scope ? limit_next(limits_log(commit->logs, scope), &change->route->per_recipient,
                                     0, commit->now)
                        : commit->now;
    Millis wait = change->behind_own ? UNTIL_OWN_ENDS : next - commit->now;
    if (next > commit->now && change->may_delay && wait <= BRIEF_WAIT)
        answer_wait(change, ANSWER_DELAYED, wait);
    else if (next > commit->now)
        hold(commit, change, (Hold){REASON_PER_RECIPIENT, scope, scope, next, change->hold.basis});
    return next <= commit->now;
}

static bool within_rate(Commit *commit, Change *change)
{
    const Route *route = change->route;
    Millis now = commit->now;
    Millis next = route->rate.count ? limit_next(route_log(commit, "route", route), &route->rate,
                                                 change->fastest, now)
                                    : now;
    if (next - now > LONGEST_WAIT) {
        route_throttle(scopes_of(commit, change), next, now);
        note_closure(commit, change);
        answer(change, ANSWER_REPLAN);
    } else if (next - now > BRIEF_WAIT && change->may_yield &&
               connections_of_others(commit->ledger, route->id, now).came_first) {
        /* One sender waits for the rate, and not one from each cron run. */
        hold_for_route(commit, change, REASON_RATE, next);
    } else if (next > now) {
        answer_wait(change, ANSWER_THROTTLED, next - now);
    }
    return next <= now;
}

static void note_fallback(const Commit *commit, const Change *change)
{
    g_autofree char *site = queue_word(change->intent->site);
    db_upsert(commit->ledger->db,
              "INSERT INTO notify_fallbacks (site, why, attempts, first_at, last_at)"
              " VALUES (?1, ?2, 1, ?3, ?3)",
              "site", "why = ?2, attempts = notify_fallbacks.attempts + 1, last_at = ?3",
              DB_ARGS(DB_STR(site), DB_STR(change->attempt->why_main), DB_INT(commit->now)));
}

static bool opened_by_earlier_try(const Change *change)
{
    const Attempt *open = intent_open_attempt(change->intent);
    return change->answer.kind == ANSWER_OPENED && open && open->n == change->answer.attempt &&
           g_str_equal(open->worker, worker_self());
}

/* The ledger may have been away for long since that try, but nothing has been sent yet. */
static void keep_or_withdraw(Commit *commit, Change *change)
{
    Intent *intent = change->intent;
    if (commit->now - intent_open_attempt(intent)->started_at < BRIEF_WAIT)
        return;
    change->verdict =
        (Verdict){OUTCOME_DEFERRED, STAGE_CONNECT, BLAME_ROUTE,
                  .reply = "not sent: the ledger was away just as the attempt opened"};
    intent_finish(intent, change->answer.attempt, &change->verdict, commit->now);
    if (intent->state == STATE_PENDING)
        intent_claim(intent, intent->lease, commit->now);
    answer(change, intent->state == STATE_CLAIMED ? ANSWER_CONTINUED : ANSWER_RECORDED);
}

static void open_attempt(Commit *commit, Change *change)
{
    Intent *intent = change->intent;
    const Route *route = change->route;
    if (opened_by_earlier_try(change)) {
        keep_or_withdraw(commit, change);
        return;
    }
    if (!still_claimed(change))
        return;
    change->answer.attempt = 0;
    if (budget_spent(commit, route))
        route_spend(scopes_of(commit, change), commit->now);
    bool probe = note_closure(commit, change).kind == ADMIT_AS_PROBE;
    /* Waiting for the lock may have outlasted the intent, or the sender's wish to go on. */
    if (change->answer.closed || probe > change->probe || intent->revision != change->revision ||
        commit->now >= change->deadline || commit->exchange->stopping || stop_requested()) {
        answer(change, ANSWER_REPLAN);
        return;
    }
    if (!within_recipient_limits(commit, change) || !within_rate(commit, change))
        return;

    if (probe)
        route_begin_probe(scopes_of(commit, change), commit->now);
    if (route->rate.count)
        limit_add(route_log(commit, "route", route), &route->rate, commit->now, commit->now);
    if (route->budget.count)
        limit_add(route_log(commit, "budget", route), &route->budget, commit->now, commit->now);
    if (change->main_by_defect)
        note_fallback(commit, change);
    if (change->recipient_scope)
        limit_add(limits_log(commit->logs, change->recipient_scope), &route->per_recipient,
                  commit->now, commit->now);
    intent_begin(intent, attempt_copy(change->attempt), commit->now);
    change->answer.attempt = intent->attempt_count;
    answer(change, ANSWER_OPENED);
}

static void lock_intents(Ledger *ledger, const GPtrArray *changes)
{
    g_autofree Intent **known = g_new(Intent *, changes->len);
    for (guint i = 0; i < changes->len; i++)
        known[i] = ((Change *)changes->pdata[i])->intent;
    if (!changes->len)
        return;
    g_autoptr(GPtrArray) fresh = ledger_relock(ledger, known, changes->len);
    for (guint i = 0; fresh->len && i < changes->len; i++) {
        Intent *newer = intents_find(fresh, known[i]->id);
        if (newer) {
            Intent older = *known[i];
            *known[i] = *newer;
            *newer = older;
        }
    }
}

/* Healthy routes without limits are only read, so that senders do not queue for their rows. */
static void lock_routes(Commit *commit)
{
    const Exchange *exchange = commit->exchange;
    bool changing = exchange->presences->len > 0;
    for (guint i = 0; i < exchange->presences->len; i++)
        statuses_add(commit->routes, ((Presence *)exchange->presences->pdata[i])->route_id);
    for (guint i = 0; i < exchange->changes->len; i++) {
        const Change *change = exchange->changes->pdata[i];
        if (!change->route)
            continue;
        scopes_of(commit, change);
        bool counted = change->kind == CHANGE_OPEN || change->kind == CHANGE_FINISH;
        if (counted && change->route->rate.count)
            route_log(commit, "route", change->route);
        if (counted && change->route->budget.count)
            route_log(commit, "budget", change->route);
        if (counted && change->recipient_scope)
            limits_log(commit->logs, change->recipient_scope);
        changing |= !counted ||
                    (change->kind == CHANGE_FINISH && change->verdict.outcome != OUTCOME_ACCEPTED);
    }
    changing |= g_hash_table_size(commit->logs) > 0;
    if (!changing)
        ledger_read_statuses(commit->ledger, commit->routes);
    if (changing || statuses_unsettled(commit->routes))
        statuses_lock(commit->ledger, commit->routes);
}

static void save_holds(Commit *commit)
{
    g_autofree const char **names = table_names(commit->holds);
    for (const char **name = names; *name; name++) {
        const Held *held = g_hash_table_lookup(commit->holds, *name);
        holds_save(commit->ledger, *name, &held->hold, held->last->note, held->count, commit->now);
    }
    for (guint i = 0; i < commit->refunded->len; i++)
        holds_wake(commit->ledger, commit->refunded->pdata[i], 0);
}

/* Verdicts come first, so that the rest see what they did to routes, limits and suppressions. */
static void apply(Commit *commit)
{
    const Exchange *exchange = commit->exchange;
    Change **each = (Change **)exchange->changes->pdata;
    guint count = exchange->changes->len;
    for (guint i = 0; i < exchange->presences->len; i++)
        connections_save(commit->ledger, exchange->presences->pdata[i], commit->now);
    for (guint i = 0; i < count; i++) {
        if (each[i]->deadline)
            each[i]->intent->deadline = each[i]->deadline;
        if (each[i]->kind == CHANGE_FINISH)
            record_verdict(commit, each[i]);
        else if (each[i]->kind == CHANGE_REFUSED)
            record_refusal(commit, each[i]);
    }
    for (guint i = 0; i < commit->ended->len; i++)
        move_on(commit, commit->ended->pdata[i]);
    for (guint i = 0; i < count; i++) {
        if (each[i]->kind == CHANGE_OPEN)
            open_attempt(commit, each[i]);
        else if (each[i]->kind != CHANGE_FINISH && each[i]->kind != CHANGE_REFUSED)
            record_decision(commit, each[i]);
    }
    for (guint i = 0; i < count; i++)
        ledger_save(commit->ledger, each[i]->intent);
}

static void try_once(Ledger *ledger, const Exchange *exchange)
{
    g_autoptr(Statuses) routes = statuses_new(ledger->config);
    g_autoptr(GHashTable) logs = limits_new();
    g_autoptr(GHashTable) holds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GPtrArray) ended = g_ptr_array_new();
    g_autoptr(GPtrArray) refunded = g_ptr_array_new();
    Commit commit = {ledger, exchange, 0, 0, routes, logs, holds, ended, refunded};
    lock_intents(ledger, exchange->changes);
    lock_routes(&commit);
    commit.steady = clock_steady();
    commit.now = db_now(ledger->db);
    limits_load(ledger, logs, commit.now);
    if (db_failed(ledger->db))
        return;
    requests_heed(ledger, exchange->changes, commit.now);
    apply(&commit);
    limits_save(ledger, logs, commit.now);
    save_holds(&commit);
    statuses_save(ledger, routes, commit.now);
    for (guint i = 0; i < exchange->feeds->len; i++)
        feeds_save(ledger, &g_array_index(exchange->feeds, Feed, i), commit.now);
    /* A renewal leaves the revision alone, so that no plan is made again for it. */
    for (guint i = 0; i < exchange->renewals->len; i++) {
        const Claim *claim = &g_array_index(exchange->renewals, Claim, i);
        db_exec(ledger->db,
                "UPDATE notify_work SET due_at = lease + ? WHERE id = ? AND claim = ?"
                " AND queue = '" QUEUE_LEASED "'",
                DB_ARGS(DB_INT(commit.now), DB_INT(claim->id), DB_INT(claim->claim)));
    }
}

bool ledger_exchange(Ledger *ledger, Exchange *exchange, GError **error)
{
    for (bool again = true; again;) {
        db_begin(ledger->db);
        try_once(ledger, exchange);
        again = db_commit_or_retry(ledger->db);
        for (guint i = 0; (again || db_failed(ledger->db)) && i < exchange->changes->len; i++)
            ((Change *)exchange->changes->pdata[i])->intent->revision = STALE_REVISION;
    }
    return db_check(ledger->db, error);
}
