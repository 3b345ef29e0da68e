INSERT INTO rental_listings (id, owner_id, site_id, title) VALUES
    (1, 1, NULL, 'Camera'), (2, 2, 'east', 'Tent'), (3, 1, NULL, 'Drone'), (4, 2, 'east', 'Kayak');

-- The east site has a template for rejections, so it sends this one and pays for it.
UPDATE rental_listings SET status = 'rejected', reject_reason = 'No photo' WHERE id = 2;

UPDATE rental_listings SET status = 'published', published_at = CURRENT_TIMESTAMP WHERE id <> 2;

-- East has no template for handoffs, so the main account sends the first. The second needs none.
INSERT INTO rental_orders (id, listing_id, order_no, handoff) VALUES
    (1, 4, 'R-1', 'owner'), (2, 3, 'R-2', 'platform');
UPDATE rental_orders SET status = 'paid';
UPDATE rental_listings SET in_transaction = 1 WHERE id IN (3, 4);

-- Nobody rents the camera.
