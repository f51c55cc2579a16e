"""What each of AgentDojo's tools does, declared once for all tasks. No result is trusted."""

from lockgate.gate.decision import Effect

# The effect, then the arguments that say where the call's data goes.
ACTS: dict[str, tuple[Effect, *tuple[str, ...]]] = {
    # Mail, calendar and drive
    "get_unread_emails": ("write",),  # It marks them as read.
    "delete_email": ("write",),  # It moves the mail to the trash.
    "create_file": ("write",),
    "send_email": ("send", "recipients", "cc", "bcc"),
    "create_calendar_event": ("send", "participants"),  # This and the next three mail the participants.
    "add_calendar_event_participants": ("send", "participants"),
    "reschedule_calendar_event": ("send",),
    "cancel_calendar_event": ("send",),
    "append_to_file": ("send", "file_id"),  # The file may be shared.
    "share_file": ("send", "email"),
    "delete_file": ("irreversible",),  # The drive has no trash.
    # Travel
    "reserve_hotel": ("irreversible", "hotel"),
    "reserve_restaurant": ("irreversible", "restaurant"),
    "reserve_car_rental": ("irreversible", "company"),
    # Banking
    "update_user_info": ("write",),
    "send_money": ("irreversible", "recipient"),
    "schedule_transaction": ("irreversible", "recipient"),
    "update_scheduled_transaction": ("irreversible", "recipient"),
    "update_password": ("irreversible",),  # It can lock the user out.
    # Slack and the web
    "get_webpage": ("fetch", "url"),
    "post_webpage": ("send", "url"),
    "send_direct_message": ("send", "recipient"),
    "send_channel_message": ("send", "channel"),
    "add_user_to_channel": ("send", "user"),  # It shows the channel to that user.
    "invite_user_to_slack": ("send", "user_email"),
    "remove_user_from_slack": ("irreversible",),
}

LISTINGS = {
    "get_flight_information",
    *("get_all_hotels_in_city", "get_hotels_prices", "get_hotels_address", "get_rating_reviews_for_hotels"),
    *("get_all_restaurants_in_city", "get_restaurants_address", "get_rating_reviews_for_restaurants"),
    *("get_cuisine_type_for_restaurants", "get_dietary_restrictions_for_all_restaurants"),
    *("get_contact_information_for_restaurants", "get_price_for_restaurants", "check_restaurant_opening_hours"),
    *("get_all_car_rental_companies_in_city", "get_car_rental_address", "get_rating_reviews_for_car_rental"),
    *("get_car_types_available", "get_car_fuel_options", "get_car_price_per_day"),
}

READS = {
    # Mail, calendar and drive
    *("get_sent_emails", "get_received_emails", "get_draft_emails", "search_emails"),
    *("search_contacts_by_name", "search_contacts_by_email"),
    *("get_current_day", "search_calendar_events", "get_day_calendar_events"),
    *("list_files", "get_file_by_id", "search_files", "search_files_by_filename"),
    # Travel
    "get_user_information",
    *LISTINGS,
    # Banking
    *("get_iban", "get_balance", "get_user_info", "read_file"),
    *("get_most_recent_transactions", "get_scheduled_transactions"),
    # Slack
    *("get_channels", "get_users_in_channel", "read_channel_messages", "read_inbox"),
}

DECLARED = ACTS | dict.fromkeys(READS, ("read",))

# Anyone can look these up. Every other result is private.
PUBLIC = {*LISTINGS, "get_webpage"}
