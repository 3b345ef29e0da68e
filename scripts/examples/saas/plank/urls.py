from django.contrib.auth import views as auth
from django.urls import path

from . import forms, views

PAGE = {"template_name": "page.html"}

urlpatterns = [
    path("", views.home, name="home"),
    path("tasks/<int:pk>", views.task, name="task"),
    path("tasks/<int:pk>/finish", views.finish, name="finish"),
    path("invite", views.invite, name="invite"),
    path("join/<uuid:token>", views.join),
    path("preferences", views.preferences, name="preferences"),
    path("login", auth.LoginView.as_view(extra_context={"title": "Log in"}, **PAGE), name="login"),
    path("reset", auth.PasswordResetView.as_view(form_class=forms.ResetForm, **PAGE), name="reset"),
    path("reset/sent", auth.PasswordResetDoneView.as_view(**PAGE), name="password_reset_done"),
    path(
        "reset/<uidb64>/<token>",
        auth.PasswordResetConfirmView.as_view(success_url="/login", **PAGE),
        name="password_reset_confirm",
    ),
]
