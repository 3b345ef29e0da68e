-- Load this after notify-admin init.

-- The version makes a second rejection a second message, and a repeated UPDATE none.
CREATE TRIGGER listing_rejected AFTER UPDATE OF status ON rental_listings
WHEN NEW.status = 'rejected'
BEGIN
    INSERT INTO notify_enqueue (event, object, version, recipient, site, data)
    VALUES ('listing_review_rejected', 'listing:' || NEW.id, NEW.submissions, NEW.owner_id,
            NEW.site_id, json_object('title', NEW.title, 'reason', NEW.reject_reason));
END;

-- A payment callback may come twice; the key lets it make one intent.
CREATE TRIGGER order_paid AFTER UPDATE OF status ON rental_orders
WHEN NEW.status = 'paid' AND NEW.handoff <> 'platform'
BEGIN
    INSERT INTO notify_enqueue (event, object, recipient, site, data)
    SELECT 'order_handoff_assist', 'order:' || NEW.id, owner_id, site_id,
           json_object('order_no', NEW.order_no)
    FROM rental_listings WHERE id = NEW.listing_id;
END;
