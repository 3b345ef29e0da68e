/* Whether an intent may be sent, by which routes, and on what terms. No I/O. */
#pragma once

#include "policy/contact.h"
#include "policy/intent.h"

/* Why something is not sent. A defect is a fault to mend, as against a rule doing its work. */
typedef struct {
    Reason reason; /* REASON_NONE: no obstacle */
    bool defect;
    const char *note;
    bool holds; /* the fault is the configuration's, so the intent waits for it to change */
    const Address *address; /* the one that is suppressed */
} Obstacle;

typedef struct {
    int index; /* in the event's "send" */
    const Route *route;
    const TemplateChoice *template; /* may be NULL if the channel needs none */
    const Address *address;         /* NULL if the channel needs none */
    const char *why_main;           /* why the intent's site does not serve, or NULL */
    bool main_by_defect;
} Step;

/* The steps that are left to try, in order; with none, the obstacle says why. */
typedef struct {
    Step steps[MAX_STEPS];
    int count;
    Obstacle obstacle;
} Plan;

Millis plan_deadline(const Event *event, const Intent *intent);

/* What stops an intent before anything is looked up. `event` is NULL if it is not registered. */
Obstacle plan_gate(const Config *config, const Event *event, const Intent *intent, Millis now);

/* Whether any step of the event could go to a person. */
bool plan_needs_contact(const Config *config, const Event *event, const Intent *intent);

Plan plan_steps(const Config *config, const Event *event, const Intent *intent,
                const Contact *contact);

/*
 * Whether the event has a route and a template, whoever it is for and whatever the switches say:
 * for this tenant and site (which may be NULL), and for the main routes or any site.
 */
bool event_has_route(const Config *config, const Event *event, const char *tenant,
                     const char *site);
bool event_has_any_route(const Config *config, const Event *event);

/* The route of this event and site, if it has just one and is switched on; else NULL. */
const Route *event_sole_route(const Config *config, const Event *event, const char *site);

/* A hash of the settings that decide by which route, and when, this event and site may send. */
int64_t plan_basis(const Config *config, const char *event, const char *site);

/* Whether the step after plan->steps[step] may stand in for it while it is paused. */
bool plan_has_backup(const Plan *plan, int step);

/* For the attempt that is about to open on plan->steps[step]. `chance` is in [0, 1). */
RetryPlan plan_retry(const Event *event, const Intent *intent, const Plan *plan, int step,
                     double chance);

/* The first moment from `now` on that lies outside the quiet hours. */
Millis plan_quiet_until(QuietHours hours, GTimeZone *zone, Millis now);
