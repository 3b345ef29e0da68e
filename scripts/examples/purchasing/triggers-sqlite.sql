-- The intent commits or rolls back with the order. Load this after notify-admin init.

CREATE TRIGGER orders_notify AFTER INSERT ON orders
BEGIN
    INSERT INTO notify_enqueue (tenant, event, object, recipient, data)
    VALUES (NEW.org, 'order_created', 'order:' || NEW.id, NEW.applicant,
            json_object('order_no', NEW.order_no, 'item', NEW.item));
END;
