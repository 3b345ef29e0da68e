-- Load this after notify-admin init. Where you may not make triggers, as with a binary log and
-- without SUPER, the application runs the same INSERTs in its own transactions.

-- The version makes a second rejection a second message, and a repeated UPDATE none.
CREATE TRIGGER listing_rejected AFTER UPDATE ON rental_listings FOR EACH ROW
    INSERT INTO notify_enqueue (event, object, version, recipient, site, data)
    SELECT 'listing_review_rejected', concat('listing:', NEW.id), NEW.submissions, NEW.owner_id,
           NEW.site_id, json_object('title', NEW.title, 'reason', NEW.reject_reason)
    FROM DUAL WHERE NEW.status = 'rejected';

-- A payment callback may come twice; the key lets it make one intent.
CREATE TRIGGER order_paid AFTER UPDATE ON rental_orders FOR EACH ROW
    INSERT INTO notify_enqueue (event, object, recipient, site, data)
    SELECT 'order_handoff_assist', concat('order:', NEW.id), owner_id, site_id,
           json_object('order_no', NEW.order_no)
    FROM rental_listings
    WHERE id = NEW.listing_id AND NEW.status = 'paid' AND NEW.handoff <> 'platform';
