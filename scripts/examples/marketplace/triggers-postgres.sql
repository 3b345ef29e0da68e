-- Load this after notify-admin init.

-- The version makes a second rejection a second message, and a repeated UPDATE none.
CREATE FUNCTION listing_rejected() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO notify_enqueue (event, object, version, recipient, site, data)
    VALUES ('listing_review_rejected', 'listing:' || NEW.id, NEW.submissions, NEW.owner_id,
            NEW.site_id, json_build_object('title', NEW.title, 'reason', NEW.reject_reason));
    RETURN NULL;
END $$;

CREATE TRIGGER listing_rejected AFTER UPDATE OF status ON rental_listings FOR EACH ROW
WHEN (NEW.status = 'rejected') EXECUTE FUNCTION listing_rejected();

-- A payment callback may come twice; the key lets it make one intent.
CREATE FUNCTION order_paid() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO notify_enqueue (event, object, recipient, site, data)
    SELECT 'order_handoff_assist', 'order:' || NEW.id, owner_id, site_id,
           json_build_object('order_no', NEW.order_no)
    FROM rental_listings WHERE id = NEW.listing_id;
    RETURN NULL;
END $$;

CREATE TRIGGER order_paid AFTER UPDATE OF status ON rental_orders FOR EACH ROW
WHEN (NEW.status = 'paid' AND NEW.handoff <> 'platform') EXECUTE FUNCTION order_paid();
